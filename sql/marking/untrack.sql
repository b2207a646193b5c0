-- Call with the batches locked. Times that have passed are forgotten, so that the tally keeps few rows for them.
WITH untracked AS (
    UPDATE ingest.marking_batch
    SET queue = 'untracked', final_status = NULL, attempts = 0, error = NULL, vanished = NULL,
        due_at = CASE WHEN due_at > now() THEN due_at ELSE 'epoch' END, available_at = 'epoch'
    WHERE batch_id = ANY(:batch_ids)
    RETURNING size
),
unwarned AS (
    DELETE FROM ingest.marking_warning
    WHERE code_id = ANY(ARRAY(SELECT code_id FROM ingest.marking_code WHERE batch_id = ANY(:batch_ids)))
)
SELECT coalesce(sum(size), 0) FROM untracked;
