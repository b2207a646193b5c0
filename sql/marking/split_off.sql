-- Move some codes of a leased batch to a batch of their own. Those that were not answered keep their times.
WITH split AS (
    INSERT INTO ingest.marking_batch (queue, final_status, size, checked_at, due_at, available_at, attempts, error, vanished)
    SELECT CASE WHEN CAST(:final_status AS text) IS NULL THEN queue ELSE 'final' END, :final_status,
           cardinality(CAST(:code_ids AS bigint[])), coalesce(:checked_at, checked_at), coalesce(:due_at, due_at),
           now() + make_interval(secs => :backoff_seconds), :attempts, :error, :vanished
    FROM ingest.marking_batch
    WHERE batch_id = :batch_id
    RETURNING batch_id
)
UPDATE ingest.marking_code SET batch_id = (SELECT batch_id FROM split) WHERE code_id = ANY(CAST(:code_ids AS bigint[]));
