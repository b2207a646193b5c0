-- name: complete
-- Record a completed sweep's outcome, and let it vouch for the partition's rows.
-- A full sweep has marked the rows that it lacked. One of changes that missed some cannot tell which those are.
WITH completed AS (
    UPDATE ingest.sweep
    SET watermark = :watermark, shortfall = :shortfall, caveat = :caveat, missing = :missing, ends_line = :ends_line,
        is_full = is_full AND NOT :is_refused,
        held = coalesce((SELECT rows FROM ingest.hold WHERE partition_id = :partition_id), 0),
        verdict = CASE WHEN :is_refused THEN 'rejected' ELSE (SELECT 'held' FROM ingest.hold WHERE partition_id = :partition_id) END,
        active_seconds = active_seconds + extract(epoch FROM clock_timestamp() - updated_at)
    WHERE sweep_id = :sweep_id
    RETURNING partition_id, started_at, NOT :is_refused AND (is_full OR (shortfall IS NULL AND skipped_parents = 0)) AS vouches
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

-- name: finish
-- End a sweep for good, with whatever it has left unpublished. The caller deletes its cursor in the same transaction.
WITH finished AS (
    UPDATE ingest.sweep
    SET state = :state, message = :message, not_before = NULL, evidence = NULL, finished_at = now(), updated_at = now()
    WHERE sweep_id = :sweep_id
),
landed AS (DELETE FROM ingest.landed_rows WHERE partition_id = :partition_id),
waiting AS (DELETE FROM ingest.staged_change WHERE partition_id = :partition_id AND NOT is_held),
seen AS (DELETE FROM ingest.seen_rows WHERE sweep_id = :sweep_id)
DELETE FROM ingest.sweep_page WHERE sweep_id = :sweep_id;

-- name: forget_details
-- Those that have served their time, or with :is_forced all that are not kept for ever.
DELETE FROM ingest.detail
WHERE partition_id = :partition_id AND (keep_until <= now() OR (:is_forced AND keep_until IS NOT NULL));

-- name: get
SELECT sweep_id, state, is_full, settings, first_row_id, started_at, finished_at, not_before, message,
       restart_reason, resumed_from, pages, records, expected_records, added, changed, retired, quarantined,
       duplicates, total_change, shortfall, caveat, missing, skipped_parents, evidence, counts, held, verdict,
       watermark, stale_threshold_seconds
FROM ingest.sweep
WHERE sweep_id = coalesce(:sweep_id, (SELECT max(sweep_id) FROM ingest.sweep WHERE partition_id = :partition_id));

-- name: get_seed
-- The last completed sweep's watermark, unless a full sweep is due: by age, because the settings
-- have changed, or because a sweep has been given up or undone since.
SELECT last.watermark
FROM (
    SELECT * FROM ingest.sweep WHERE partition_id = :partition_id AND finished_at IS NOT NULL ORDER BY sweep_id DESC LIMIT 1
) AS last
WHERE last.state = 'complete' AND last.verdict IS DISTINCT FROM 'undone'
  AND last.settings = CAST(:settings AS jsonb)
  AND EXISTS (
      SELECT FROM ingest.sweep
      WHERE partition_id = :partition_id AND state = 'complete' AND is_full
        AND started_at > now() - :full_every_days * interval '1 day'
  );

-- name: note_complete_stock
-- An unproven sweep counts only if it is not the first.
UPDATE ingest.partition
SET complete_stock = CASE WHEN :is_whole OR :counts_misses AND confirmed_at IS NOT NULL THEN CAST(:warehouses AS text[]) END
WHERE partition_id = :partition_id;

-- name: note_wait
-- Say what holds up the next page. A wait is no progress, so updated_at stays.
UPDATE ingest.sweep SET waiting_for = :waiting_for
WHERE partition_id = :partition_id AND finished_at IS NULL AND waiting_for IS DISTINCT FROM :waiting_for;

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

-- name: add_counts
-- :counts is by entity and action. They stay unknown for a sweep that began before they were kept.
WITH more AS (
    SELECT entity.key AS entity, action.key AS action, CAST(action.value AS bigint) AS rows
    FROM jsonb_each(CAST(:counts AS jsonb)) AS entity, jsonb_each(entity.value) AS action
)
UPDATE ingest.sweep
SET added = added + (SELECT coalesce(sum(rows), 0) FROM more WHERE action = 'added'),
    changed = changed + (SELECT coalesce(sum(rows), 0) FROM more WHERE action = 'changed'),
    retired = retired + (SELECT coalesce(sum(rows), 0) FROM more WHERE action = 'retired'),
    duplicates = duplicates + :duplicates,
    counts = counts || (
        SELECT coalesce(jsonb_object_agg(entity, sums), jsonb_build_object())
        FROM (
            SELECT entity, jsonb_object_agg(action, rows + coalesce(CAST(counts -> entity -> action AS bigint), 0)) AS sums
            FROM more GROUP BY entity
        ) AS summed
    )
WHERE sweep_id = :sweep_id;

-- name: has_older_rows
SELECT EXISTS (SELECT FROM ingest.{entity}_row WHERE partition_id = :partition_id AND is_active AND id < :first_row_id);

-- name: count_confirmed
SELECT count(*) FROM ingest.{entity}_row WHERE partition_id = :partition_id AND is_active AND last_confirmed_at IS NULL;
