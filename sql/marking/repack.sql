-- Refill the locked batches' codes into full ones. Each keeps its oldest times, so that no code's
-- checked_at is later than its last answer, and no check is skipped.
WITH old AS (
    DELETE FROM ingest.marking_batch WHERE batch_id = ANY(:batch_ids) RETURNING *
),
placed AS (
    SELECT code_id, queue, final_status, checked_at, due_at,
           (row_number() OVER (ORDER BY checked_at, code_id) - 1) / :batch_size AS place
    FROM old CROSS JOIN LATERAL (SELECT code_id FROM ingest.marking_code WHERE batch_id = old.batch_id OFFSET 0) AS member
),
batches AS MATERIALIZED (
    SELECT place, queue, final_status, count(*) AS size, min(checked_at) AS checked_at, min(due_at) AS due_at,
           nextval(pg_get_serial_sequence('ingest.marking_batch', 'batch_id')) AS batch_id
    FROM placed
    GROUP BY place, queue, final_status
),
queued AS (
    INSERT INTO ingest.marking_batch (batch_id, queue, final_status, size, checked_at, due_at)
    SELECT batch_id, queue, final_status, size, checked_at, due_at FROM batches
)
UPDATE ingest.marking_code c SET batch_id = batches.batch_id
FROM placed JOIN batches USING (place)
WHERE c.code_id = placed.code_id;
