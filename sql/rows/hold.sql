-- Make the missing rows wait for approval, or release them.
UPDATE ingest.{entity}_row SET is_held = :is_held
WHERE partition_id = :partition_id AND missed_sweeps > 0 AND is_held <> :is_held;
