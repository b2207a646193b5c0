-- Start or stop judging a scope's freshness, as its schedule goes on or off. A null cron is off.
UPDATE ingest.scope
SET watched_cron = CAST(:cron AS text), watched_since = CASE WHEN CAST(:cron AS text) IS NOT NULL THEN now() END
WHERE scope_id = :scope_id AND watched_cron IS DISTINCT FROM CAST(:cron AS text);
