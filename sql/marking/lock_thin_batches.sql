-- Thin batches that are due, unleased and not in retry, in groups that can share a batch and would fill fewer.
WITH thin AS (
    SELECT batch_id, queue, final_status, size, checked_at FROM ingest.marking_batch
    WHERE size < 0.9 * :batch_size AND due_at <= now() AND available_at <= now() AND attempts = 0
      AND (queue = 'new') = :is_new
    ORDER BY queue DESC, final_status, checked_at
    LIMIT 1000
    FOR UPDATE SKIP LOCKED
)
SELECT array_agg(batch_id)
FROM thin
GROUP BY queue, final_status, checked_at IS NULL
HAVING ceil(sum(size) / CAST(:batch_size AS numeric)) < count(*);
