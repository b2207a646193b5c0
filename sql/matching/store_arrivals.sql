-- Give product_match the new values. A new product starts alone, and a changed one in the match that it had.
WITH removed AS (
    DELETE FROM {schema}.product_match WHERE id = ANY(ARRAY(SELECT id FROM pg_temp.match_arrival WHERE NOT is_active))
),
added AS (
    INSERT INTO {schema}.product_match (id, partition_id, sku, brand, article, barcode, article_key, barcode_key)
    SELECT id, partition_id, sku, brand, article, barcode, article_key, barcode_key
    FROM pg_temp.match_arrival
    WHERE is_active AND old_match_id IS NULL
)
UPDATE {schema}.product_match AS stored
SET (brand, article, barcode, article_key, barcode_key, identified_at)
  = (new.brand, new.article, new.barcode, new.article_key, new.barcode_key, now())
FROM pg_temp.match_arrival AS new
WHERE stored.id = new.id AND new.is_active AND new.old_match_id IS NOT NULL
  AND stored.id = ANY(ARRAY(SELECT id FROM pg_temp.match_arrival WHERE is_active AND old_match_id IS NOT NULL));
