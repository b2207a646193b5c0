-- Every partition that the database knows, with its latest sweep and its latest completed one.
SELECT s.source, s.kind, s.credential, l.run_id AS holder,
       s.watched_cron, s.watched_since, s.owed_since, s.is_schedule_off,
       (SELECT started_at FROM ingest.sweep WHERE partition_id = s.partition_id ORDER BY sweep_id LIMIT 1) AS first_started_at,
       (
           SELECT finished_at FROM ingest.sweep WHERE partition_id = s.partition_id AND state = 'complete' ORDER BY sweep_id LIMIT 1
       ) AS first_completed_at,
       to_jsonb(latest) AS latest, to_jsonb(completed) AS completed,
       (SELECT count(*) FROM ingest.product_row WHERE partition_id = s.partition_id AND is_held)
       + (SELECT count(*) FROM ingest.price_row WHERE partition_id = s.partition_id AND is_held)
       + (SELECT count(*) FROM ingest.stock_row WHERE partition_id = s.partition_id AND is_held) AS held
FROM ingest.partition s
LEFT JOIN ingest.partition_locks() l USING (partition_id)
LEFT JOIN ingest.sweeps latest
    ON latest.sweep_id = (SELECT max(sweep_id) FROM ingest.sweep WHERE partition_id = s.partition_id)
LEFT JOIN ingest.sweeps completed
    ON completed.sweep_id = (SELECT max(sweep_id) FROM ingest.sweep WHERE partition_id = s.partition_id AND state = 'complete')
ORDER BY s.source, s.kind, s.credential;
