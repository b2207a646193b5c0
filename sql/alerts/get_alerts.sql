SELECT CAST(alerts AS text) FROM ingest.monitor;
