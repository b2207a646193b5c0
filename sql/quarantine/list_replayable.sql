-- What may still be the supplier's last word: records met since the last complete full sweep, and of a SKU only
-- those of its latest sweep. A record that was too deep was cut when it was quarantined, so it is left out.
SELECT digest, listing, CAST(payload AS text) AS payload
FROM (
    SELECT *, max(sweep_id) OVER (PARTITION BY listing, coalesce(sku, CAST(digest AS text))) AS latest_sweep_id
    FROM ingest.quarantined_record
    WHERE partition_id = :partition_id
      AND sweep_id >= (
          SELECT coalesce(max(sweep_id), 0) FROM ingest.sweep WHERE partition_id = :partition_id AND state = 'complete' AND is_full
      )
) AS recent
WHERE sweep_id = latest_sweep_id AND reason NOT LIKE 'The record is nested more than%'
ORDER BY listing, sweep_id DESC;
