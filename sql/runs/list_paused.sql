SELECT subject FROM ingest.pause WHERE is_paused;
