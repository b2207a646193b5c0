-- End the session that holds a sweep which has saved nothing for too long. Its run can then commit no more.
-- The row is not locked first: the stalled transaction may hold it.
SELECT pg_terminate_backend(l.pid, 5000)
FROM ingest.sweep w
JOIN ingest.partition_locks() l USING (partition_id, run_id)
WHERE w.sweep_id = :sweep_id AND w.state = 'running' AND w.updated_at < now() - make_interval(secs => :seconds);
