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
UPDATE ingest.sweep SET state = 'failed', message = :message, updated_at = now()
WHERE sweep_id = :sweep_id AND run_id = :run_id AND state = 'running';

-- name: get_unfinished_sweep
SELECT to_jsonb(sweeps) FROM ingest.sweeps
WHERE (source, kind, credential) = (:source, :kind, :credential) AND finished_at IS NULL;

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
SELECT to_jsonb(sweeps), to_jsonb(hold)
FROM ingest.sweeps
JOIN ingest.partition USING (source, kind, credential)
LEFT JOIN ingest.hold USING (partition_id)
WHERE (source, credential) = (:source, :credential) AND started_at = (SELECT started_at FROM ingest.sweep WHERE sweep_id = :sweep_id)
  AND run_id = (SELECT run_id FROM ingest.sweep WHERE sweep_id = :sweep_id)
ORDER BY kind;
