SELECT run_id FROM ingest.partition_locks() WHERE partition_id = :partition_id;
