-- Record why an unfinished sweep is not running. Its cursor stays.
UPDATE ingest.sweep
SET state = :state, message = :message, not_before = :not_before, updated_at = now()
WHERE partition_id = :partition_id AND finished_at IS NULL;
