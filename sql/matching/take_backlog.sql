-- Set aside the products whose values differ from those that they were matched by, with their old and new keys.
-- One statement empties the backlog and reads the products, so a page that commits meanwhile is left whole for next time.
-- It takes what ingest.list_unmatched_products() lists, but reads the new products in one scan, not one by one.
-- A product with nothing to be matched by is keyed by its SKU, so that it meets itself under another credential.
CREATE TEMPORARY TABLE match_arrival ON COMMIT DROP AS
WITH taken AS (
    DELETE FROM {schema}.match_backlog RETURNING first_id, changed_ids
),
first_new AS (
    SELECT min(first_id) FROM taken
),
arrival AS (
    SELECT id, p.partition_id, p.sku, p.brand, p.article, p.barcode,
           m.article_key AS old_article_key, m.barcode_key AS old_barcode_key, m.match_id AS old_match_id
    FROM (SELECT DISTINCT unnest(changed_ids) FROM taken) AS changed (id)
    LEFT JOIN LATERAL (
        SELECT partition_id, sku, brand, article, barcode FROM {schema}.product_row WHERE id = changed.id AND is_active OFFSET 0
    ) AS p ON true
    LEFT JOIN LATERAL (
        SELECT sku, brand, article, barcode, article_key, barcode_key, match_id FROM {schema}.product_match WHERE id = changed.id OFFSET 0
    ) AS m ON true
    WHERE (p.sku, p.brand, p.article, p.barcode) IS DISTINCT FROM (m.sku, m.brand, m.article, m.barcode)
      -- Or the scan below finds it.
      AND (m.match_id IS NULL AND id >= (TABLE first_new)) IS NOT TRUE
    UNION ALL
    SELECT id, partition_id, sku, brand, article, barcode, NULL, NULL, NULL
    FROM {schema}.product_row AS p
    WHERE id BETWEEN (TABLE first_new) AND (SELECT max(id) FROM {schema}.product_row)
      AND is_active AND NOT EXISTS (SELECT FROM {schema}.product_match AS m WHERE m.id = p.id OFFSET 0)
)
SELECT *, sku IS NOT NULL AS is_active,
       coalesce(ingest.make_article_key(article), CASE WHEN ingest.make_barcode_key(barcode) IS NULL THEN '/' || sku END)
           COLLATE "C" AS article_key,
       ingest.make_barcode_key(barcode) COLLATE "C" AS barcode_key
FROM arrival;
