-- Say what holds up the next page. A wait is no progress, so updated_at stays.
UPDATE ingest.sweep SET waiting_for = :waiting_for
WHERE partition_id = :partition_id AND finished_at IS NULL AND waiting_for IS DISTINCT FROM :waiting_for;
