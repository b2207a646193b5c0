-- A sweep's own record, the version of the file that it read, and each partition's status.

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
-- One sweep, or with no id the partition's newest.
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
-- A new run takes up an unfinished sweep.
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
    duplicates = duplicates + :duplicates, quarantined = quarantined + :quarantined,
    counts = counts || (
        SELECT coalesce(jsonb_object_agg(entity, sums), jsonb_build_object())
        FROM (
            SELECT entity, jsonb_object_agg(action, rows + coalesce(CAST(counts -> entity -> action AS bigint), 0)) AS sums
            FROM more GROUP BY entity
        ) AS summed
    )
WHERE sweep_id = :sweep_id;

-- name: has_older_rows
-- Whether any active row was there before this sweep. If none was, it is a first load.
SELECT EXISTS (SELECT FROM ingest.{entity}_row WHERE partition_id = :partition_id AND is_active AND id < :first_row_id);

-- name: count_confirmed
-- The active rows that the partition's own time of confirmation covers.
SELECT count(*) FROM ingest.{entity}_row WHERE partition_id = :partition_id AND is_active AND last_confirmed_at IS NULL;

-- name: keep_quarantine
-- A file that was not read again still has its bad records. Hand them to this sweep, or their check would pass.
WITH earlier AS (
    SELECT sweep_id, quarantined FROM ingest.sweep
    WHERE partition_id = :partition_id AND state = 'complete' AND sweep_id < :sweep_id
    ORDER BY sweep_id DESC LIMIT 1
),
handed AS (
    UPDATE ingest.quarantined_record SET sweep_id = :sweep_id, last_seen_at = now()
    WHERE partition_id = :partition_id AND sweep_id = (SELECT sweep_id FROM earlier)
)
UPDATE ingest.sweep SET quarantined = earlier.quarantined FROM earlier WHERE sweep.sweep_id = :sweep_id;

-- name: list_files
-- The version of its file that each partition last read.
SELECT source, kind, credential, name, renewed_at, swept_at, parts, skipped, unread_files FROM ingest.files;

-- name: note_file
-- Call as a sweep completes. A file that was not read again has null `skipped`, and keeps its counts.
-- A time in the future would hide the file's age for ever, so it counts as none.
INSERT INTO ingest.swept_file AS old (partition_id, name, digest, renewed_at, swept_at, skipped, stated_at, parts, unread_files)
VALUES (
    :partition_id, :name, :digest, least(CAST(:modified_at AS timestamptz), now()), now(),
    coalesce(CAST(:skipped AS jsonb), jsonb_build_object()),
    nullif(least(CAST(:stated_at AS timestamptz), now()), now()), nullif(CAST(:parts AS text[]), ARRAY[]::text[]), :unread_files
)
ON CONFLICT (partition_id) DO UPDATE
SET name = excluded.name,
    digest = excluded.digest,
    renewed_at = CASE WHEN excluded.renewed_at = now() AND old.digest = excluded.digest
                      THEN old.renewed_at ELSE excluded.renewed_at END,
    swept_at = now(),
    skipped = coalesce(CAST(:skipped AS jsonb), old.skipped),
    stated_at = CASE WHEN CAST(:skipped AS jsonb) IS NULL THEN old.stated_at ELSE excluded.stated_at END,
    parts = CASE WHEN CAST(:skipped AS jsonb) IS NULL AND old.name = excluded.name THEN old.parts ELSE excluded.parts END,
    unread_files = CASE WHEN CAST(:skipped AS jsonb) IS NULL THEN old.unread_files ELSE excluded.unread_files END;

-- name: note_progress
-- A version that was refused counts as applied too, so that it holds up no later file of changes.
UPDATE ingest.swept_file
SET progress = CAST(:progress AS jsonb), reread_at = CASE WHEN :has_more THEN now() ELSE CAST(:changes_at AS timestamptz) END
WHERE partition_id = :partition_id;

-- name: get_progress
-- It is outdated if the last completed sweep had other settings. An earlier release left only the digest.
SELECT coalesce(nullif(progress, jsonb_build_object()), jsonb_build_object('last_digest', digest)), (
    SELECT settings FROM ingest.sweep WHERE partition_id = :partition_id AND state = 'complete' ORDER BY sweep_id DESC LIMIT 1
) IS DISTINCT FROM CAST(:settings AS jsonb) AS is_outdated
FROM ingest.swept_file WHERE partition_id = :partition_id;

-- name: is_file_refused
-- Whether a person has rejected or undone this version, as these settings read it, and whether it is the one that is
-- published all the same, as when it came again after a bad one.
WITH read AS (
    SELECT sweep_id, verdict, watermark = :digest AND settings = CAST(:settings AS jsonb) AS is_same
    FROM ingest.sweep WHERE partition_id = :partition_id AND watermark IS NOT NULL
)
SELECT EXISTS (SELECT FROM read WHERE is_same AND verdict IN ('rejected', 'undone')) AS is_refused,
       (SELECT is_same FROM read WHERE coalesce(verdict, 'approved') = 'approved' ORDER BY sweep_id DESC LIMIT 1) IS TRUE AS is_published;

-- name: has_ended_line
-- Whether the last version that was published ended its last line.
SELECT ends_line FROM ingest.sweep
WHERE partition_id = :partition_id AND ends_line IS NOT NULL AND coalesce(verdict, 'approved') = 'approved'
ORDER BY sweep_id DESC LIMIT 1;

-- name: drop_quarantine
-- The bad records of a rejected version must not be replayed.
WITH dropped AS (
    DELETE FROM ingest.quarantined_record WHERE partition_id = :partition_id AND sweep_id >= :sweep_id RETURNING sweep_id
)
UPDATE ingest.sweep SET quarantined = 0 WHERE sweep_id IN (TABLE dropped);

-- name: forget_refusals
-- Let a version that was rejected or undone be taken again.
WITH forgotten AS (
    UPDATE ingest.sweep SET watermark = NULL
    WHERE partition_id IN (SELECT partition_id FROM ingest.swept_file WHERE partition_id = ANY(:partition_ids))
      AND verdict IN ('rejected', 'undone') AND watermark IS NOT NULL
    RETURNING partition_id
)
UPDATE ingest.swept_file SET progress = progress || jsonb_build_object('applied', jsonb_build_object()) WHERE partition_id IN (TABLE forgotten);

-- name: cancel_sweep
-- Note that a person stopped the sweep, unless another run has taken it up since. Its cursor stays.
UPDATE ingest.sweep
SET state = 'cancelled', message = :message, updated_at = now()
WHERE sweep_id = :sweep_id AND run_id = :run_id AND finished_at IS NULL;

-- name: end_stalled
-- End the session that holds a sweep which has saved nothing for too long, and its deputy. Its run can then commit no more.
-- The row is not locked first: the stalled transaction may hold it.
SELECT bool_or(pg_terminate_backend(pid, 5000))
FROM pg_locks
WHERE locktype = 'advisory' AND granted AND classid IN (1768843109, 1768843111) AND objsubid = 2
  AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
  AND objid = (
      SELECT partition_id FROM ingest.sweep JOIN ingest.partition_locks() USING (partition_id, run_id)
      WHERE sweep_id = :sweep_id AND state = 'running' AND updated_at < now() - make_interval(secs => :seconds)
  );

-- name: fail_stalled
-- Only if the run that stalled still has the sweep.
UPDATE ingest.sweep SET state = 'failed', message = :message, updated_at = now()
WHERE sweep_id = :sweep_id AND run_id = :run_id AND state = 'running';

-- name: get_unfinished_sweep
-- A partition has at most one.
SELECT to_jsonb(sweeps) FROM ingest.sweeps
WHERE (source, kind, credential) = (:source, :kind, :credential) AND finished_at IS NULL;

-- name: list_earlier_in_run
-- The partition's other sweeps that the same run completed, as it does for files of changes.
SELECT to_jsonb(earlier)
FROM ingest.sweeps last JOIN ingest.sweeps earlier USING (source, kind, credential, run_id)
WHERE last.sweep_id = :sweep_id AND earlier.sweep_id < last.sweep_id AND earlier.state = 'complete'
ORDER BY earlier.sweep_id;

-- name: list_partitions
-- Every partition that the database knows, with its latest sweep and its latest completed one.
SELECT s.source, s.kind, s.credential, l.run_id AS holder,
       s.watched_cron, s.watched_since, s.owed_since, s.is_schedule_off,
       (SELECT started_at FROM ingest.sweep WHERE partition_id = s.partition_id ORDER BY sweep_id LIMIT 1) AS first_started_at,
       (
           SELECT finished_at FROM ingest.sweep WHERE partition_id = s.partition_id AND state = 'complete' ORDER BY sweep_id LIMIT 1
       ) AS first_completed_at,
       to_jsonb(latest) AS latest, to_jsonb(completed) AS completed,
       (SELECT to_jsonb(hold) FROM ingest.hold WHERE partition_id = s.partition_id) AS hold
FROM ingest.partition s
LEFT JOIN ingest.partition_locks() l USING (partition_id)
LEFT JOIN ingest.sweeps latest
    ON latest.sweep_id = (SELECT max(sweep_id) FROM ingest.sweep WHERE partition_id = s.partition_id)
LEFT JOIN ingest.sweeps completed
    ON completed.sweep_id = (SELECT max(sweep_id) FROM ingest.sweep WHERE partition_id = s.partition_id AND state = 'complete')
ORDER BY s.source, s.kind, s.credential;

-- name: list_quarantine_reasons
-- The commonest causes among the records of a sweep, each with an example. A later sweep takes over those that it meets.
SELECT cause, count(*) AS records, min(sku) AS example_sku,
       (array_agg(reason ORDER BY sku))[1] AS reason,
       count(*) OVER () AS all_causes, CAST(sum(count(*)) OVER () AS bigint) AS all_records
FROM ingest.quarantine
WHERE (source, kind, credential) = (:source, :kind, :credential) AND sweep_id >= :sweep_id
GROUP BY 1
ORDER BY records DESC, 1
LIMIT 5;

-- name: list_watches
-- Since when each partition's cron has been in force, and when it last completed.
SELECT source, kind, credential, watched_cron, watched_since, owed_since,
       (
           SELECT finished_at FROM ingest.sweep
           WHERE partition_id = s.partition_id AND state = 'complete' ORDER BY sweep_id DESC LIMIT 1
       ) AS completed_at
FROM ingest.partition s;

-- name: watch
-- Start or stop judging a partition's freshness, as its schedule goes on or off. A null cron is off.
UPDATE ingest.partition
SET watched_cron = CAST(:cron AS text), watched_since = CASE WHEN CAST(:cron AS text) IS NOT NULL THEN now() END,
    owed_since = :owed_since, is_schedule_off = CAST(:cron AS text) IS NULL
WHERE partition_id = :partition_id AND watched_cron IS DISTINCT FROM CAST(:cron AS text);

-- name: list_twin_sweeps
-- The sweeps that began together, as a file's two kinds do, each with its hold.
SELECT to_jsonb(sweeps), to_jsonb(hold)
FROM ingest.sweeps
JOIN ingest.partition USING (source, kind, credential)
LEFT JOIN ingest.hold USING (partition_id)
WHERE (source, credential) = (:source, :credential) AND started_at = (SELECT started_at FROM ingest.sweep WHERE sweep_id = :sweep_id)
  AND run_id = (SELECT run_id FROM ingest.sweep WHERE sweep_id = :sweep_id)
ORDER BY kind;
