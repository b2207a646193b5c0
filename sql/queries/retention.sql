-- name: change_entries
-- What the view no longer shows.
DELETE FROM ingest.change_entry
WHERE ctid >= CAST(:first AS tid) AND ctid < CAST(:end AS tid)
  AND change_id <= (SELECT expired_change_id FROM ingest.change_head);

-- name: change_loads
-- What the view no longer shows.
DELETE FROM ingest.change_load
WHERE ctid >= CAST(:first AS tid) AND ctid < CAST(:end AS tid)
  AND lower(row_ids) + shift <= (SELECT expired_change_id FROM ingest.change_head);

-- name: count_pages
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

-- name: history
-- States that ended long ago. A current one has no valid_to. A range of pages needs no index.
DELETE FROM ingest.{table}
WHERE ctid >= CAST(:first AS tid) AND ctid < CAST(:end AS tid) AND valid_to < now() - :days * interval '1 day';

-- name: list_kept_runs
-- The runs of each partition's newest sweeps. Without them the UI would show the partition as never materialized.
SELECT run_id FROM ingest.sweep WHERE sweep_id IN (SELECT max(sweep_id) FROM ingest.sweep GROUP BY partition_id, state);

-- name: marking_history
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

-- name: quarantine
-- Records that the supplier has long stopped sending. Those that a failing check points at stay.
DELETE FROM ingest.quarantined_record
WHERE ctid >= CAST(:first AS tid) AND ctid < CAST(:end AS tid) AND last_seen_at < now() - :days * interval '1 day'
  AND sweep_id NOT IN (SELECT max(sweep_id) FROM ingest.sweep WHERE state = 'complete' GROUP BY partition_id);

-- name: sweeps
-- A partition's newest sweep of each sort stays, however old: freshness and the next watermark rest on those.
DELETE FROM ingest.sweep
WHERE ctid >= CAST(:first AS tid) AND ctid < CAST(:end AS tid) AND finished_at < now() - :days * interval '1 day'
  AND sweep_id NOT IN (SELECT max(sweep_id) FROM ingest.sweep GROUP BY partition_id, state, is_full);
