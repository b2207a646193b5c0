SELECT complete_stock FROM ingest.partition WHERE partition_id = :partition_id;
