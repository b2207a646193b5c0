-- What makes a sweep due besides its cron, and what answers it.

-- name: credit_earlier_sweep
-- Earlier releases noted no state. Their sweep has read this one if it began after the file had arrived.
UPDATE ingest.sweep SET arrival = :arrival, looked_at = started_at
WHERE partition_id = ANY(:partition_ids) AND state = 'complete' AND looked_at IS NULL AND started_at > :changed_at;

-- name: list
-- Each partition's demand, beside the states of its file that its last sweep and its last completed one met.
SELECT s.source, s.kind, s.credential, d.requested_at, d.arrival, d.arrived_at, d.unread_since, d.polled_at,
       (SELECT reread_at FROM ingest.swept_file WHERE partition_id = s.partition_id) AS reread_at,
       (SELECT arrival FROM ingest.sweep WHERE partition_id = s.partition_id ORDER BY sweep_id DESC LIMIT 1) AS tried_arrival,
       (SELECT changed_at FROM ingest.pause WHERE subject = s.source AND NOT is_paused) AS unpaused_at,
       completed.arrival AS read_arrival, coalesce(completed.looked_at, completed.started_at) AS read_at
FROM ingest.partition s
LEFT JOIN ingest.demand d USING (partition_id)
LEFT JOIN LATERAL (
    SELECT arrival, looked_at, started_at FROM ingest.sweep
    WHERE partition_id = s.partition_id AND state = 'complete' ORDER BY sweep_id DESC LIMIT 1
) AS completed ON true;

-- name: note_look
-- The sweep is about to read this state of its file, or a later one.
UPDATE ingest.sweep SET arrival = :arrival, looked_at = now()
WHERE partition_id = ANY(:partition_ids) AND finished_at IS NULL;

-- name: note_poll
-- What a look for the file has found. :unread_since is that of an earlier arrival which no sweep has read.
INSERT INTO ingest.demand AS old (partition_id, arrival, arrived_at, unread_since, polled_at)
SELECT unnest(CAST(:partition_ids AS integer[])), :arrival, now(), coalesce(:unread_since, now()), now()
ON CONFLICT (partition_id) DO UPDATE
SET arrival = excluded.arrival, polled_at = now(),
    arrived_at = CASE WHEN old.arrival = excluded.arrival THEN old.arrived_at ELSE now() END,
    unread_since = CASE WHEN old.arrival = excluded.arrival THEN old.unread_since ELSE excluded.unread_since END;

-- name: request
-- Each is due until a sweep completes after that time.
INSERT INTO ingest.demand AS old (partition_id, requested_at)
SELECT unnest(CAST(:partition_ids AS integer[])), :requested_at
ON CONFLICT (partition_id) DO UPDATE SET requested_at = greatest(old.requested_at, excluded.requested_at);
