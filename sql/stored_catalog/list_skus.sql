-- In the order of their bytes, which is the index's.
SELECT sku
FROM ingest.product_row
WHERE scope_id = (SELECT scope_id FROM ingest.scope WHERE (source, kind, credential) = (:source, 'catalog', :credential))
  AND is_active AND sku ~>~ :after
ORDER BY sku USING ~<~
LIMIT :limit;
