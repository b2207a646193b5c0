-- Committed apart from any page. One that a crash of the server loses is only asked for again, so it needs no fsync.
INSERT INTO ingest.detail (partition_id, request_digest, record_digest, reply, fetched_at, keep_until)
SELECT partition_id, :request, :record, :reply, now(), now() + CAST(:days AS float8) * interval '1 day'
FROM ingest.incremental_sync_cursor c JOIN ingest.sweep w USING (sweep_id)
WHERE (c.source, c.scope) = (:source, :scope) AND set_config('synchronous_commit', 'off', true) = 'off'
ON CONFLICT (partition_id, request_digest) DO UPDATE
SET record_digest = excluded.record_digest, reply = excluded.reply, fetched_at = now(), keep_until = excluded.keep_until;
