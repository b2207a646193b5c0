SELECT max(sweep_id) FROM ingest.sweep WHERE partition_id = :partition_id;
