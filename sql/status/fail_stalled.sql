UPDATE ingest.sweep SET state = 'failed', message = :message, updated_at = now()
WHERE sweep_id = :sweep_id AND run_id = :run_id AND state = 'running';
