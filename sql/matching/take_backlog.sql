-- Set aside the products whose values differ from those that they were matched by, with their old and new keys.
-- One statement empties the backlog and reads the products, so a page that commits meanwhile is left whole for next time.
-- A product with nothing to be matched by is keyed by its SKU, so that it meets itself under another credential.
CREATE TEMPORARY TABLE match_arrival ON COMMIT DROP AS
WITH taken AS (
    DELETE FROM {schema}.match_backlog
)
SELECT id, p.partition_id, p.sku, p.brand, p.article, p.barcode, p.sku IS NOT NULL AS is_active,
       coalesce(ingest.make_article_key(p.article), CASE WHEN ingest.make_barcode_key(p.barcode) IS NULL THEN '/' || p.sku END)
           COLLATE "C" AS article_key,
       ingest.make_barcode_key(p.barcode) COLLATE "C" AS barcode_key,
       m.article_key AS old_article_key, m.barcode_key AS old_barcode_key, m.match_id AS old_match_id
FROM {product_ids} AS wanted (id)
LEFT JOIN LATERAL (SELECT partition_id, sku, brand, article, barcode FROM {schema}.product_row WHERE id = wanted.id AND is_active OFFSET 0) AS p ON true
LEFT JOIN LATERAL (
    SELECT sku, brand, article, barcode, article_key, barcode_key, match_id FROM {schema}.product_match WHERE id = wanted.id OFFSET 0
) AS m ON true
WHERE (p.sku, p.brand, p.article, p.barcode) IS DISTINCT FROM (m.sku, m.brand, m.article, m.barcode);
