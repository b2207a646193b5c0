-- Count a miss against each row that this full sweep neither stored nor spared.
-- Returns how many those are, and how many rows there were to miss before the sweep.
-- EXCEPT has no nested-loop plan, so stale statistics cannot make it quadratic.
WITH expected AS (
    SELECT id FROM ingest.{entity}_row
    WHERE partition_id = :partition_id AND is_active AND id < :first_row_id AND {condition}
),
marked AS (
    UPDATE ingest.{entity}_row
    SET missed_sweeps = missed_sweeps + 1,
        fingerprint = NULL,
        last_confirmed_at = coalesce(last_confirmed_at, greatest(changed_at, :confirmed_at))
    WHERE id = ANY(ARRAY(
        SELECT id FROM expected
        EXCEPT
        SELECT unnest(seen_ids || spared_ids) FROM ingest.sweep_batch WHERE sweep_id = :sweep_id
    ))
    RETURNING id
)
SELECT (SELECT count(*) FROM marked) AS missing, (SELECT count(*) FROM expected) AS expected;
