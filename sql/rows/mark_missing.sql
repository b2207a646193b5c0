-- Mark each row that this full sweep neither stored nor spared as unconfirmed, and count :misses (0 or 1) against it.
-- Returns how many those are, and how many rows there were when a sweep last had the whole list.
-- EXCEPT has no nested-loop plan, so stale statistics cannot make it quadratic.
WITH active AS (
    SELECT id FROM ingest.{entity}_row
    WHERE partition_id = :partition_id AND is_active AND {condition}
      AND id < (SELECT first_row_id FROM ingest.sweep WHERE sweep_id = :sweep_id)
),
marked AS (
    UPDATE ingest.{entity}_row
    SET missed_sweeps = missed_sweeps + :misses,
        fingerprint = NULL,
        last_confirmed_at = coalesce(last_confirmed_at, greatest(changed_at, :confirmed_at))
    WHERE id = ANY(ARRAY(
        SELECT id FROM active
        EXCEPT
        SELECT unnest(seen_ids || spared_ids) FROM ingest.sweep_batch WHERE sweep_id = :sweep_id
    ))
    RETURNING missed_sweeps, is_held
),
-- Rows that only broken-off sweeps have added would make a mass of missing ones look small.
since AS (
    SELECT min(first_row_id) AS first_row_id FROM ingest.sweep
    WHERE partition_id = :partition_id AND sweep_id > coalesce(
        (SELECT max(sweep_id) FROM ingest.sweep WHERE partition_id = :partition_id AND state = 'complete' AND shortfall IS NULL),
        :sweep_id - 1
    )
)
SELECT count(*) AS missing,
       count(*) FILTER (WHERE missed_sweeps = 1) AS newly_missing,
       count(*) FILTER (WHERE is_held) AS held,
       (SELECT count(*) FROM active, since WHERE id < since.first_row_id) AS expected
FROM marked;
