UPDATE ingest.monitor SET ticked_at = now();
