-- Give the codes batches of their own, like those that they leave. Call with those locked.
-- A lease on one ends, so its worker's answer is dropped, and the codes that stay are asked about again.
WITH chosen AS MATERIALIZED (
    SELECT batch.*, part.code_ids, cardinality(part.code_ids) = batch.size AS is_whole,
           CASE WHEN cardinality(part.code_ids) = batch.size THEN batch_id
                ELSE nextval(pg_get_serial_sequence('ingest.marking_batch', 'batch_id')) END AS target_id,
           CASE WHEN lease_id IS NULL THEN available_at ELSE now() END AS free_at
    FROM (
        SELECT batch_id, array_agg(code_id) AS code_ids FROM ingest.marking_code
        WHERE code_id = ANY(CAST(:code_ids AS bigint[]))
        GROUP BY batch_id
    ) AS part
    JOIN ingest.marking_batch batch USING (batch_id)
    WHERE batch_id = ANY(:batch_ids)
),
shrunk AS (
    UPDATE ingest.marking_batch batch
    SET size = batch.size - CASE WHEN is_whole THEN 0 ELSE cardinality(code_ids) END, lease_id = NULL, available_at = free_at
    FROM chosen
    WHERE batch.batch_id = chosen.batch_id
),
forgotten AS (
    DELETE FROM ingest.marking_memo WHERE batch_id IN (SELECT batch_id FROM chosen WHERE NOT is_whole)
),
split AS (
    INSERT INTO ingest.marking_batch (batch_id, queue, final_status, size, checked_at, due_at, available_at, attempts, error, vanished)
    SELECT target_id, queue, final_status, cardinality(code_ids), checked_at, due_at, free_at, attempts, error, vanished
    FROM chosen
    WHERE NOT is_whole
),
moved AS (
    UPDATE ingest.marking_code code SET batch_id = target_id
    FROM chosen CROSS JOIN unnest(code_ids) AS member (code_id)
    WHERE code.code_id = member.code_id AND NOT is_whole
)
SELECT target_id FROM chosen ORDER BY target_id;
