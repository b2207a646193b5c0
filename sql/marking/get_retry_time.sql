SELECT CAST(extract(epoch FROM codes_retried_at) AS float8) FROM ingest.monitor;
