-- name: complete
-- Record a completed sweep's outcome, and let it vouch for the partition's rows.
-- A full sweep has marked the rows that it lacked. One of changes that missed some cannot tell which those are.
WITH completed AS (
    UPDATE ingest.sweep
    SET watermark = :watermark, shortfall = :shortfall, caveat = :caveat, missing = :missing,
        retired = retired + :retired, changed = changed + :changed, counts = CAST(:counts AS jsonb),
        active_seconds = active_seconds + extract(epoch FROM clock_timestamp() - updated_at)
    WHERE sweep_id = :sweep_id
    RETURNING partition_id, started_at, is_full OR (shortfall IS NULL AND skipped_parents = 0) AS vouches
)
UPDATE ingest.partition SET confirmed_at = completed.started_at
FROM completed
WHERE partition.partition_id = completed.partition_id AND completed.vouches;

-- name: count_expired
-- How often the partition's cursor has expired in the last day, with no sweep completed since.
SELECT count(*)
FROM ingest.sweep w
JOIN ingest.partition s USING (partition_id)
WHERE partition_id = :partition_id AND w.state = 'expired'
  AND w.finished_at > greatest(now() - interval '1 day', s.confirmed_at);

-- name: find_repeats
-- Earlier pages of this sweep that the new page repeats or points back to.
SELECT
    (SELECT min(page) FROM ingest.sweep_page WHERE sweep_id = :sweep_id AND position_digest = :next_position) AS points_to,
    max(page) FILTER (WHERE content_digest = :content_digest) AS same_content,
    count(*) FILTER (WHERE content_digest = :content_digest AND page >= :feed_from) AS recently_same,
    coalesce(array_agg(page ORDER BY page), ARRAY[]::integer[]) AS same_keys
FROM ingest.sweep_page
WHERE sweep_id = :sweep_id AND keys_digest = :keys_digest;

-- name: finish
-- End a sweep for good. The caller deletes its cursor in the same transaction.
WITH finished AS (
    UPDATE ingest.sweep
    SET state = :state, message = :message, not_before = NULL, evidence = NULL, finished_at = now(), updated_at = now()
    WHERE sweep_id = :sweep_id
),
forgotten AS (
    DELETE FROM ingest.sweep_batch WHERE sweep_id = :sweep_id
)
DELETE FROM ingest.sweep_page WHERE sweep_id = :sweep_id;

-- name: forget_details
-- Those that have served their time, or with :is_forced all that are not kept for ever.
DELETE FROM ingest.detail
WHERE partition_id = :partition_id AND (keep_until <= now() OR (:is_forced AND keep_until IS NOT NULL));

-- name: get
SELECT sweep_id, state, is_full, settings, first_row_id, started_at, finished_at, not_before, message,
       restart_reason, resumed_from, pages, records, expected_records, added, changed, retired, quarantined,
       duplicates, total_change, shortfall, caveat, missing, skipped_parents, evidence, counts,
       watermark, stale_threshold_seconds,
       (SELECT confirmed_at FROM ingest.partition s WHERE s.partition_id = w.partition_id) AS confirmed_at
FROM ingest.sweep w
WHERE sweep_id = :sweep_id;

-- name: get_seed
-- The last completed sweep's watermark, unless a full sweep is due: by age, because the settings
-- have changed, or because a sweep has been given up since.
SELECT last.watermark
FROM (
    SELECT * FROM ingest.sweep WHERE partition_id = :partition_id AND finished_at IS NOT NULL ORDER BY sweep_id DESC LIMIT 1
) AS last
WHERE last.state = 'complete'
  AND last.settings = CAST(:settings AS jsonb)
  AND EXISTS (
      SELECT FROM ingest.sweep
      WHERE partition_id = :partition_id AND state = 'complete' AND is_full
        AND started_at > now() - :full_every_days * interval '1 day'
  );

-- name: list_page_digests
-- The lower halves of the digests of this sweep's positions, and of its pages' keys.
SELECT array_agg(digest & 4294967295)
FROM ingest.sweep_page CROSS JOIN LATERAL (VALUES (position_digest), (keys_digest)) AS both_digests (digest)
WHERE sweep_id = :sweep_id AND digest IS NOT NULL;

-- name: note_complete_stock
UPDATE ingest.partition SET complete_stock = CAST(:warehouses AS text[]) WHERE partition_id = :partition_id;

-- name: note_wait
-- Say what holds up the next page. A wait is no progress, so updated_at stays.
UPDATE ingest.sweep SET waiting_for = :waiting_for
WHERE partition_id = :partition_id AND finished_at IS NULL AND waiting_for IS DISTINCT FROM :waiting_for;

-- name: record_page
-- Add a page to its sweep, in the transaction that stores its rows. Returns what that changed of the sweep.
WITH counted AS (
    UPDATE ingest.sweep
    SET pages = pages + 1, records = records + :records, added = added + :added, changed = changed + :changed,
        retired = retired + :retired, quarantined = quarantined + :quarantined, duplicates = duplicates + :duplicates,
        expected_records = coalesce(records + :records + CAST(:records_left AS bigint), expected_records),
        skipped_parents = skipped_parents + :skipped_parents, is_full = :is_full,
        total_change = coalesce(:total_change, total_change),
        evidence = CAST(:evidence AS jsonb), counts = CAST(:counts AS jsonb),
        active_seconds = active_seconds + extract(epoch FROM clock_timestamp() - updated_at),
        waiting_for = NULL, updated_at = clock_timestamp()
    WHERE sweep_id = :sweep_id
    RETURNING pages, records, added, changed, retired, quarantined, duplicates, expected_records, skipped_parents,
              is_full, total_change, evidence, counts
),
noted AS (
    INSERT INTO ingest.sweep_page (sweep_id, page, position_digest, keys_digest, content_digest)
    SELECT :sweep_id, pages, :position_digest, :keys_digest, :content_digest FROM counted
)
SELECT * FROM counted;

-- name: resume
UPDATE ingest.sweep
SET state = 'running', run_id = :run_id, stale_threshold_seconds = :stale_threshold_seconds,
    resumes = resumes + 1, resumed_from = pages + 1, message = NULL, not_before = NULL, updated_at = now(),
    waiting_for = NULL, run_started_at = now(), records_before_run = records
WHERE sweep_id = :sweep_id;

-- name: start
-- Until the supplier gives a total, a full sweep expects as many records as the last one had.
INSERT INTO ingest.sweep (partition_id, is_full, settings, run_id, stale_threshold_seconds, restart_reason, expected_records)
VALUES (
    :partition_id, :is_full, CAST(:settings AS jsonb), :run_id, :stale_threshold_seconds, :restart_reason,
    (
        SELECT records FROM ingest.sweep
        WHERE :is_full AND partition_id = :partition_id AND state = 'complete' AND is_full
        ORDER BY sweep_id DESC LIMIT 1
    )
)
RETURNING sweep_id;

-- name: stop
-- Record why an unfinished sweep is not running. Its cursor stays.
UPDATE ingest.sweep
SET state = :state, message = :message, not_before = :not_before, updated_at = now()
WHERE partition_id = :partition_id AND finished_at IS NULL;
