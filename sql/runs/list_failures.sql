SELECT subject, kind, message, run_id, details, seal, first_failed_at, failed_at, times
FROM ingest.failure
ORDER BY failed_at DESC;
