INSERT INTO ingest.quarantined_record (partition_id, digest, sweep_id, listing, sku, reason, cause, payload)
SELECT DISTINCT ON (digest) :partition_id, digest, :sweep_id, :listing, sku, reason, cause, coalesce(payload, 'null')
FROM json_to_recordset(CAST(:records AS json)) AS sent (digest bigint, sku text, reason text, cause text, payload jsonb)
ON CONFLICT (partition_id, digest) DO UPDATE
SET sweep_id = excluded.sweep_id, reason = excluded.reason, cause = excluded.cause, sku = excluded.sku, last_seen_at = now();
