-- name: count_skus
SELECT count(*) FROM ingest.products WHERE (source, credential) = (:source, :credential) AND is_active;

-- name: find_skus
-- The SKUs meant by keys that may be SKUs or values of an attribute. A key that fits two products means neither.
SELECT min(sku)
FROM ingest.products
CROSS JOIN LATERAL (VALUES (sku), (attributes ->> CAST(:attribute AS text))) AS known (key)
WHERE (source, credential) = (:source, :credential) AND key = ANY(:keys)
GROUP BY key
HAVING count(DISTINCT sku) = 1;

-- name: has_complete_catalog
SELECT EXISTS (
    SELECT FROM ingest.partition
    WHERE (source, kind, credential) = (:source, 'catalog', :credential) AND confirmed_at IS NOT NULL
);

-- name: has_stock
SELECT EXISTS (SELECT FROM ingest.stock WHERE (source, credential, warehouse) = (:source, :credential, :warehouse));

-- name: list_skus
-- In the order of their bytes, which is the index's.
SELECT sku
FROM ingest.product_row
WHERE partition_id = (SELECT partition_id FROM ingest.partition WHERE (source, kind, credential) = (:source, 'catalog', :credential))
  AND is_active AND sku ~>~ :after
ORDER BY sku USING ~<~
LIMIT :limit;
