SELECT source, kind, credential, watched_cron, watched_since, owed_since,
       (
           SELECT finished_at FROM ingest.sweep
           WHERE partition_id = s.partition_id AND state = 'complete' ORDER BY sweep_id DESC LIMIT 1
       ) AS completed_at
FROM ingest.partition s;
