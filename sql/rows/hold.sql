-- Make the missing rows wait for approval, or release them.
UPDATE ingest.{entity}_row SET is_held = :is_held
WHERE scope_id = :scope_id AND missed_sweeps > 0 AND is_held <> :is_held;
