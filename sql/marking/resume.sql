-- Call with the batches locked. A code that was checked today is not due before tomorrow, and none is late.
WITH resumed AS (
    UPDATE ingest.marking_batch
    SET queue = CASE WHEN checked_at IS NULL THEN 'new' ELSE 'repeat' END, due_at = greatest(due_at, now()), available_at = now()
    WHERE batch_id = ANY(:batch_ids)
    RETURNING size
),
noted AS (
    INSERT INTO ingest.marking_resumption (code_id)
    SELECT code_id FROM ingest.marking_code WHERE batch_id = ANY(:batch_ids)
    ON CONFLICT (code_id) DO UPDATE SET resumed_at = now()
)
SELECT coalesce(sum(size), 0) FROM resumed;
