-- A record with no readable SKU may be of any product that has just been removed.
UPDATE ingest.quarantined_record SET is_replayable = false
WHERE partition_id = :partition_id AND sku IS NULL AND is_replayable;
