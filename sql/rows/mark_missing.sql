-- Mark each row that this full sweep neither stored nor spared as unconfirmed, and count :misses (0 or 1) against it.
-- Returns how many those are, and how many rows there were when a sweep last had the whole list.
-- Rows that only broken-off sweeps have added are left out of that, as they would make a mass of missing ones look small.
WITH since AS (
    SELECT min(first_row_id) AS first_row_id FROM ingest.sweep
    WHERE partition_id = :partition_id AND sweep_id > coalesce(
        (SELECT max(sweep_id) FROM ingest.sweep WHERE partition_id = :partition_id AND state = 'complete' AND shortfall IS NULL),
        :sweep_id - 1
    )
),
active AS (
    SELECT count(*) FILTER (WHERE id < (TABLE since)) AS expected,
           array_agg(id) FILTER (WHERE NOT id <@ CAST(:seen_ids AS int8multirange)) AS unseen_ids
    FROM ingest.{entity}_row
    WHERE partition_id = :partition_id AND is_active AND {condition}
      AND id < (SELECT first_row_id FROM ingest.sweep WHERE sweep_id = :sweep_id)
),
marked AS (
    UPDATE ingest.{entity}_row
    SET missed_sweeps = missed_sweeps + :misses,
        fingerprint = NULL,
        last_confirmed_at = coalesce(last_confirmed_at, greatest(changed_at, :confirmed_at))
    -- EXCEPT has no nested-loop plan, so stale statistics cannot make it quadratic.
    WHERE id = ANY(ARRAY(
        SELECT unnest(unseen_ids) FROM active
        EXCEPT
        SELECT unnest(spared_ids) FROM ingest.sweep_batch WHERE sweep_id = :sweep_id
    ))
    RETURNING missed_sweeps, is_held
)
SELECT count(*) AS missing,
       count(*) FILTER (WHERE missed_sweeps = 1) AS newly_missing,
       count(*) FILTER (WHERE is_held) AS held,
       (SELECT expected FROM active) AS expected
FROM marked;
