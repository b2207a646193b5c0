SELECT subject, kind, message FROM ingest.failure ORDER BY failed_at DESC;
