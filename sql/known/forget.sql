DELETE FROM ingest.known_records WHERE partition_id = :partition_id;
