-- Start or stop judging a partition's freshness, as its schedule goes on or off. A null cron is off.
UPDATE ingest.partition
SET watched_cron = CAST(:cron AS text), watched_since = CASE WHEN CAST(:cron AS text) IS NOT NULL THEN now() END,
    owed_since = :owed_since, is_schedule_off = CAST(:cron AS text) IS NULL
WHERE partition_id = :partition_id AND watched_cron IS DISTINCT FROM CAST(:cron AS text);
