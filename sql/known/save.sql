INSERT INTO ingest.known_records (partition_id, entries) VALUES (:partition_id, :entries);
