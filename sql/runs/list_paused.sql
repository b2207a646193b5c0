SELECT subject, changed_at AS since, paused_by, reason FROM ingest.pause WHERE is_paused;
