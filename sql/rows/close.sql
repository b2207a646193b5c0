-- Retire the active rows that meet the condition, or set their stock to zero. Returns how many.
WITH chosen AS (
    SELECT * FROM ingest.{entity}_row WHERE partition_id = :partition_id AND is_active AND {condition}
),
archived AS (
    INSERT INTO ingest.{entity}_version (id, valid_from, valid_to, is_active, {values})
    SELECT id, changed_at, now(), is_active, {values} FROM chosen
    WHERE (sweep_id = :sweep_id) IS NOT TRUE
),
closed AS (
    UPDATE ingest.{entity}_row
    SET {closing},
        changed_at = CASE WHEN sweep_id = :sweep_id THEN changed_at ELSE now() END,
        sweep_id = :sweep_id, fingerprint = NULL, is_held = false, missed_sweeps = 0
    WHERE id = ANY(ARRAY(SELECT id FROM chosen))
)
SELECT count(*) FROM chosen;
