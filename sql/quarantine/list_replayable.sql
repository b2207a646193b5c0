-- What may still be the supplier's last word: records met since the last complete full sweep. The weightiest is first.
SELECT digest, listing, sku, sweep_id, precedence, is_replayable, outdated, CAST(payload AS text) AS payload
FROM ingest.quarantined_record
WHERE partition_id = :partition_id
  AND sweep_id >= (
      SELECT coalesce(max(sweep_id), 0) FROM ingest.sweep WHERE partition_id = :partition_id AND state = 'complete' AND is_full
  )
ORDER BY sweep_id DESC, precedence DESC, listing, digest;
