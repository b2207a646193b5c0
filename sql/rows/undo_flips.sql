-- A feed that repeats a key can take a row away from its values and back within one sweep.
-- That is no change, so drop the version that it made. Returns how many were dropped.
WITH dropped AS (
    DELETE FROM ingest.{entity}_version AS old
    USING ingest.{entity}_row AS new
    WHERE new.id = ANY(:ids) AND new.sweep_id = :sweep_id AND (old.id, old.valid_to) = (new.id, new.changed_at)
      AND ({old_values}, old.is_active) IS NOT DISTINCT FROM ({new_values}, new.is_active)
    RETURNING old.id, old.valid_from
),
restored AS (
    UPDATE ingest.{entity}_row AS stored SET changed_at = dropped.valid_from, sweep_id = NULL
    FROM dropped
    WHERE stored.id = dropped.id
)
SELECT count(*) FROM dropped;
