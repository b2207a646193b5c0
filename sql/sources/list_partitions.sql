SELECT partition_id, source, kind, credential FROM ingest.partition ORDER BY partition_id;
