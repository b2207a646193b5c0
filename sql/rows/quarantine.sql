-- A record that comes back unchanged updates its row, so the table does not grow with every sweep.
INSERT INTO ingest.quarantined_record (partition_id, digest, sweep_id, listing, sku, reason, payload)
SELECT DISTINCT ON (digest) :partition_id, digest, :sweep_id, :listing, sku, reason, coalesce(payload, 'null')
FROM json_to_recordset(CAST(:records AS json)) AS sent (digest bigint, sku text, reason text, payload jsonb)
ON CONFLICT (partition_id, digest) DO UPDATE
SET sweep_id = excluded.sweep_id, reason = excluded.reason, sku = excluded.sku, last_seen_at = now();
