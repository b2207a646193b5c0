-- The replies that still stand: their record is unchanged, and they are young enough or are this sweep's own.
WITH unfinished AS (
    SELECT w.partition_id, w.started_at
    FROM ingest.incremental_sync_cursor c JOIN ingest.sweep w USING (sweep_id)
    WHERE (c.source, c.scope) = (:source, :scope)
)
SELECT wanted.request_digest, found.reply
FROM unfinished
CROSS JOIN unnest(CAST(:requests AS bigint[]), CAST(:records AS bigint[])) AS wanted (request_digest, record_digest)
CROSS JOIN LATERAL (
    SELECT * FROM ingest.detail
    WHERE (partition_id, request_digest) = (unfinished.partition_id, wanted.request_digest) OFFSET 0
) AS found
WHERE found.record_digest = wanted.record_digest
  AND (fetched_at >= started_at OR (fetched_at < now() - CAST(:days AS float8) * interval '1 day') IS NOT TRUE);
