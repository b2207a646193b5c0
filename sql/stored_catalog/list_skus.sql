-- In the order of their bytes, which is the index's.
SELECT sku
FROM ingest.product_row
WHERE partition_id = (SELECT partition_id FROM ingest.partition WHERE (source, kind, credential) = (:source, 'catalog', :credential))
  AND is_active AND sku ~>~ :after
ORDER BY sku USING ~<~
LIMIT :limit;
