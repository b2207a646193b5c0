-- The rows of quarantined records keep their values. They are not missing, but neither are they confirmed.
-- Returns their ids.
WITH spared AS (
    SELECT id FROM ingest.{entity}_row WHERE partition_id = :partition_id AND sku = ANY(:skus)
),
marked AS (
    UPDATE ingest.{entity}_row
    SET fingerprint = NULL, missed_sweeps = 0, is_held = false,
        last_confirmed_at = coalesce(last_confirmed_at, greatest(changed_at, :confirmed_at))
    WHERE id = ANY(ARRAY(SELECT id FROM spared)) AND (last_confirmed_at IS NULL OR missed_sweeps > 0)
)
SELECT id FROM spared;
