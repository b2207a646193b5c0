-- name: find_details
-- The replies that still stand: their record is unchanged, and they are young enough or are this sweep's own.
WITH unfinished AS (
    SELECT p.partition_id, w.started_at
    FROM ingest.partition p
    LEFT JOIN ingest.incremental_sync_cursor c ON (c.source, c.scope) = (:source, :scope)
    LEFT JOIN ingest.sweep w USING (sweep_id)
    WHERE (p.source, p.kind, p.credential) = (:source, :kind, :credential)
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

-- name: find_entries
-- The first entry of each key. OFFSET 0 holds the planner to the index by key.
SELECT wanted.key_digest, found.entry
FROM unnest(CAST(:keys AS bigint[])) AS wanted (key_digest)
CROSS JOIN LATERAL (
    SELECT entry FROM (SELECT * FROM ingest.sweep_aside WHERE key_digest = wanted.key_digest OFFSET 0) AS same_key
    WHERE sweep_id = (SELECT sweep_id FROM ingest.incremental_sync_cursor WHERE (source, scope) = (:source, :scope))
      AND listing_digest = :listing
    ORDER BY number LIMIT 1
) AS found;

-- name: get_parent
-- No row if an earlier parent makes the same request. OFFSET 0 holds the planner to the index by key.
SELECT entry
FROM ingest.sweep_aside parent
WHERE sweep_id = (SELECT sweep_id FROM ingest.incremental_sync_cursor WHERE (source, scope) = (:source, :scope))
  AND listing_digest = :listing AND number = :number
  AND NOT EXISTS (
      SELECT FROM (SELECT * FROM ingest.sweep_aside WHERE key_digest = parent.key_digest OFFSET 0) AS earlier
      WHERE (sweep_id, listing_digest) = (parent.sweep_id, parent.listing_digest) AND number < parent.number
  );

-- name: save_detail
-- Committed apart from any page. One that a crash of the server loses is only asked for again, so it needs no fsync.
INSERT INTO ingest.detail (partition_id, request_digest, record_digest, reply, fetched_at, keep_until)
SELECT partition_id, :request, :record, :reply, now(), now() + CAST(:days AS float8) * interval '1 day'
FROM ingest.incremental_sync_cursor c JOIN ingest.sweep w USING (sweep_id)
WHERE (c.source, c.scope) = (:source, :scope) AND set_config('synchronous_commit', 'off', true) = 'off'
ON CONFLICT (partition_id, request_digest) DO UPDATE
SET record_digest = excluded.record_digest, reply = excluded.reply, fetched_at = now(), keep_until = excluded.keep_until;

-- name: remember
-- Add a page's entries to its listing, in the page's transaction.
-- Returns how many of them an earlier page had, which is a sign of a list that moved.
WITH sent AS (
    SELECT * FROM unnest(CAST(:keys AS bigint[]), CAST(:entries AS text[])) WITH ORDINALITY AS sent (key_digest, entry, place)
),
added AS (
    INSERT INTO ingest.sweep_aside (sweep_id, listing_digest, number, key_digest, entry)
    SELECT :sweep_id, :listing, coalesce(last.number, 0) + place, key_digest, entry
    FROM sent
    LEFT JOIN (
        SELECT number FROM ingest.sweep_aside WHERE (sweep_id, listing_digest) = (:sweep_id, :listing)
        ORDER BY number DESC LIMIT 1
    ) AS last ON true
)
SELECT count(*)
FROM sent
CROSS JOIN LATERAL (
    SELECT FROM (SELECT * FROM ingest.sweep_aside WHERE key_digest = sent.key_digest OFFSET 0) AS earlier
    WHERE (sweep_id, listing_digest, earlier.entry) = (:sweep_id, :listing, sent.entry)
    LIMIT 1
) AS repeated;
