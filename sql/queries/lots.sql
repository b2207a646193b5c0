-- name: has_any
SELECT EXISTS (SELECT FROM ingest.sweep_lots WHERE sweep_id = :sweep_id);

-- name: list
-- The sweep's lots, as JSON, for each product and warehouse whose lots are all known.
SELECT array_agg(CAST(lot AS text))
FROM ingest.sweep_lots
CROSS JOIN json_array_elements(lots) AS lot
WHERE sweep_id = :sweep_id
  AND NOT EXISTS (
      SELECT FROM (SELECT unnest(spared_skus) FROM ingest.sweep_lots WHERE sweep_id = :sweep_id) AS spared (sku)
      WHERE spared.sku = lot ->> 'sku'
  )
GROUP BY (lot ->> 'sku') COLLATE "C", (lot ->> 'warehouse') COLLATE "C";

-- name: set_aside
INSERT INTO ingest.sweep_lots (sweep_id, lots, spared_skus)
VALUES (:sweep_id, CAST(:lots AS json), CAST(:spared_skus AS text[]));
