-- The products that have any of these keys and are not known yet, as `Member`s.
SELECT id, source, sku, brand, article, barcode, article_key, barcode_key, match_id, identified_at, reason, near_misses
FROM (
    SELECT * FROM {schema}.product_match
    WHERE article_key = ANY(ARRAY(SELECT json_array_elements_text(CAST(:articles AS json))))
       OR barcode_key = ANY(ARRAY(SELECT json_array_elements_text(CAST(:barcodes AS json))))
       OR match_id = ANY(ARRAY(SELECT CAST(json_array_elements_text(CAST(:matches AS json)) AS bigint)))
) AS found
JOIN ingest.partition USING (partition_id)
WHERE id NOT IN (SELECT CAST(json_array_elements_text(CAST(:known AS json)) AS bigint));
