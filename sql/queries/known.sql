-- name: forget
DELETE FROM ingest.known_records WHERE partition_id = :partition_id;

-- name: list
SELECT entries FROM ingest.known_records WHERE partition_id = :partition_id ORDER BY number DESC;

-- name: list_rows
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

-- name: list_tiers
-- For each price that has tiers, the id of each and the lowest of those ids, as binary pairs. No price is split.
SELECT string_agg(int8send(id) || int8send(first_id), '')
FROM (
    SELECT id, min(id) OVER (PARTITION BY sku COLLATE "C", price_type COLLATE "C") AS first_id
    FROM ingest.price_row
    WHERE partition_id = :partition_id AND is_active
      AND (sku, price_type) IN (
          SELECT sku, price_type FROM ingest.price_row WHERE partition_id = :partition_id AND min_quantity IS NOT NULL
      )
) AS tier
GROUP BY first_id >> 18;

-- name: save
INSERT INTO ingest.known_records (partition_id, entries) VALUES (:partition_id, :entries);
