-- Failures, pauses, problems, alerts and health, and the pruning of old records.

-- name: clear_failures
-- A secret that was accepted for one subject is good for the others that share it.
DELETE FROM ingest.failure WHERE subject = :subject OR (kind = 'rejection' AND subject = ANY(CAST(:sharing AS text[])));

-- name: list_failures
-- Every subject's last failure, newest first.
SELECT subject, kind, message, run_id, details, seal, first_failed_at, failed_at, times
FROM ingest.failure
ORDER BY failed_at DESC;

-- name: list_paused
-- What operators have paused.
SELECT subject, changed_at AS since, paused_by, reason FROM ingest.pause WHERE is_paused;

-- name: note_failure
-- A failure that repeats keeps the time of its first, and is counted.
INSERT INTO ingest.failure AS stored (subject, kind, message, run_id, details, seal)
VALUES (:subject, :kind, :message, :run_id, CAST(:details AS json), :seal)
ON CONFLICT (subject, kind) DO UPDATE
SET message = excluded.message, run_id = excluded.run_id, details = excluded.details, seal = excluded.seal,
    failed_at = now(), times = stored.times + 1;

-- name: set_pause
-- Returns a row if that changed anything.
INSERT INTO ingest.pause AS stored (subject, is_paused, paused_by, reason)
SELECT :subject, :is_paused, :paused_by, :reason
WHERE :is_paused OR EXISTS (SELECT FROM ingest.pause WHERE subject = :subject)
ON CONFLICT (subject) DO UPDATE
SET is_paused = excluded.is_paused, paused_by = excluded.paused_by, reason = excluded.reason, changed_at = now()
WHERE stored.is_paused <> excluded.is_paused
RETURNING subject;

-- name: delete_problems
-- Problems are replaced, not updated: this, and then `insert_problems`.
DELETE FROM ingest.problem
WHERE (kind, subject) IN (SELECT kind, subject FROM json_populate_recordset(NULL::ingest.problem, CAST(:problems AS json)));

-- name: insert_problems
-- Store problems, given as a JSON array of rows.
INSERT INTO ingest.problem SELECT * FROM json_populate_recordset(NULL::ingest.problem, CAST(:problems AS json));

-- name: list_problems
-- Every stored problem, as one JSON array.
SELECT CAST(coalesce(json_agg(problem), json_build_array()) AS text) FROM ingest.problem;

-- name: lock_problems
-- Reviews take turns, so that an older look at the facts cannot undo a newer one. A frozen reviewer loses its turn.
SELECT set_config('idle_in_transaction_session_timeout', '20s', true), pg_advisory_xact_lock(1768843112, 1);

-- name: get_alerts
-- The outbox, as JSON.
SELECT CAST(alerts AS text) FROM ingest.monitor;

-- name: lock_alerts
-- Held until the session ends, so that only one process sends each message.
SELECT pg_try_advisory_lock(1768843112, 0);

-- name: await_alerts
-- As `lock_alerts`, but it waits.
SELECT true FROM pg_advisory_lock(1768843112, 0);

-- name: save_alerts
-- An outbox that has not changed is not written.
UPDATE ingest.monitor SET alerts = CAST(:alerts AS jsonb) WHERE alerts <> CAST(:alerts AS jsonb);

-- name: get_heartbeat_age
-- The daemon exits if any of its threads dies, so its newest beat speaks for all. Dagster stores it in UTC.
SELECT CAST(extract(epoch FROM now() - max(timestamp) AT TIME ZONE 'UTC') AS float8) FROM dagster.daemon_heartbeats;

-- name: get_tick_age
-- Ages are taken by the server's clock, which every process shares.
SELECT CAST(extract(epoch FROM now() - ticked_at) AS float8) AS seconds,
       to_regclass('dagster.daemon_heartbeats') IS NOT NULL AS has_heartbeats
FROM ingest.monitor;

-- name: list_hosts
-- Each host's requests and waits, for the metrics.
SELECT host, requests, CAST(extract(epoch FROM waited) AS float8) AS waited_seconds, pauses FROM ingest.request_budget;

-- name: note_tick
-- The sensor that sends the alerts is alive.
UPDATE ingest.monitor SET ticked_at = now();

-- name: prune_change_entries
-- What the view no longer shows.
DELETE FROM ingest.change_entry
WHERE ctid >= CAST(:first AS tid) AND ctid < CAST(:end AS tid)
  AND change_id <= (SELECT expired_change_id FROM ingest.change_head);

-- name: prune_change_loads
-- What the view no longer shows.
DELETE FROM ingest.change_load
WHERE ctid >= CAST(:first AS tid) AND ctid < CAST(:end AS tid)
  AND lower(row_ids) + shift <= (SELECT expired_change_id FROM ingest.change_head);

-- name: count_pages
-- A table is pruned a stretch of disk pages at a time.
SELECT pg_relation_size('ingest.{table}') / CAST(current_setting('block_size') AS integer);

-- name: expire_changes
-- Take the changes that are older than :days out of the view, from its start and with no hole. Returns how many.
-- The mark is the number of a real change, so that a reader who has had them all is not told that it missed one.
WITH kept AS (
    SELECT least(
        (SELECT min(change_id) FROM ingest.change_entry WHERE changed_at >= now() - :days * interval '1 day'),
        (SELECT min(lower(row_ids) + shift) FROM ingest.change_load WHERE changed_at >= now() - :days * interval '1 day'),
        (SELECT last_change_id + 1 FROM ingest.change_head)
    ) AS first_change_id
),
expired AS (
    SELECT count(*) AS changes, max(change_id) AS last_change_id
    FROM ingest.changes WHERE change_id < (TABLE kept) AND action <> 'expired'
),
marked AS (
    UPDATE ingest.change_head SET expired_change_id = expired.last_change_id
    FROM expired WHERE expired.last_change_id > expired_change_id
)
SELECT changes FROM expired;

-- name: prune_history
-- States that ended long ago. A current one has no valid_to. A range of pages needs no index.
DELETE FROM ingest.{table}
WHERE ctid >= CAST(:first AS tid) AND ctid < CAST(:end AS tid) AND valid_to < now() - :days * interval '1 day';

-- name: list_kept_runs
-- The runs of each partition's newest sweeps. Without them the UI would show the partition as never materialized.
SELECT run_id FROM ingest.sweep WHERE sweep_id IN (SELECT max(sweep_id) FROM ingest.sweep GROUP BY partition_id, state);

-- name: prune_marking_history
-- States before one that began long ago. A code loses its oldest first, since one with no next would pass for current.
DELETE FROM ingest.marking_state
WHERE ctid = ANY(ARRAY(
    SELECT earlier.ctid
    FROM ingest.marking_state later
    CROSS JOIN LATERAL (
        SELECT ctid FROM ingest.marking_state WHERE code_id = later.code_id AND lifecycle_num < later.lifecycle_num OFFSET 0
    ) AS earlier
    WHERE later.ctid >= CAST(:first AS tid) AND later.ctid < CAST(:end AS tid)
      AND later.lifecycle_num > 1 AND later.valid_from < now() - :days * interval '1 day'
));

-- name: prune_quarantine
-- Records that the supplier has long stopped sending. Those that a failing check points at stay.
DELETE FROM ingest.quarantined_record
WHERE ctid >= CAST(:first AS tid) AND ctid < CAST(:end AS tid) AND last_seen_at < now() - :days * interval '1 day'
  AND sweep_id NOT IN (SELECT max(sweep_id) FROM ingest.sweep WHERE state = 'complete' GROUP BY partition_id);

-- name: prune_sweeps
-- A partition's newest sweep of each sort stays, however old: freshness and the next watermark rest on those.
DELETE FROM ingest.sweep
WHERE ctid >= CAST(:first AS tid) AND ctid < CAST(:end AS tid) AND finished_at < now() - :days * interval '1 day'
  AND sweep_id NOT IN (SELECT max(sweep_id) FROM ingest.sweep GROUP BY partition_id, state, is_full);
