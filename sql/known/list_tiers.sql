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
