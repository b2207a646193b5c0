UPDATE ingest.sweep
SET state = 'running', run_id = :run_id, stale_threshold_seconds = :stale_threshold_seconds,
    resumes = resumes + 1, resumed_from = pages + 1, message = NULL, not_before = NULL, updated_at = now(),
    waiting_for = NULL, run_started_at = now(), records_before_run = records
WHERE sweep_id = :sweep_id;
