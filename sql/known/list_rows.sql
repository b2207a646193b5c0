-- The id and the fingerprint of each row that is not in doubt, as binary pairs. Each piece has higher ids than the last.
SELECT string_agg(int8send(id) || int8send(fingerprint), '')
FROM (
    SELECT id, fingerprint FROM ingest.product_row WHERE partition_id = :partition_id
    UNION ALL
    SELECT id, fingerprint FROM ingest.price_row WHERE partition_id = :partition_id
    UNION ALL
    SELECT id, fingerprint FROM ingest.stock_row WHERE partition_id = :partition_id
) AS stored
WHERE fingerprint IS NOT NULL
GROUP BY id >> 16
ORDER BY id >> 16;
