UPDATE ingest.partition SET complete_stock = CAST(:warehouses AS text[]) WHERE partition_id = :partition_id;
