-- The rows of quarantined records keep their values. They are not missing, but neither are they confirmed.
UPDATE ingest.{entity}_row
SET fingerprint = NULL, missed_sweeps = 0, is_held = false,
    last_confirmed_at = coalesce(last_confirmed_at, greatest(changed_at, :confirmed_at))
WHERE id = ANY(CAST(:ids AS bigint[])) AND (last_confirmed_at IS NULL OR missed_sweeps > 0 OR fingerprint IS NOT NULL);
