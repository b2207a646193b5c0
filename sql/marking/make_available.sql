-- Make the unleased batches that meet the condition due now. Returns how many codes they hold.
WITH hurried AS (
    UPDATE ingest.marking_batch
    SET due_at = least(due_at, now()), available_at = now(), lease_id = NULL,
        vanished = CASE WHEN :approve THEN 'approved' ELSE vanished END
    WHERE batch_id = ANY(ARRAY(
        SELECT batch_id FROM ingest.marking_batch
        WHERE {condition} AND (lease_id IS NULL OR available_at <= now())
        FOR UPDATE SKIP LOCKED
    ))
    RETURNING size
)
SELECT coalesce(sum(size), 0) FROM hurried;
