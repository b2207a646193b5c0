-- Note that a person stopped the sweep, unless another run has taken it up since. Its cursor stays.
UPDATE ingest.sweep
SET state = 'cancelled', message = :message, updated_at = now()
WHERE sweep_id = :sweep_id AND run_id = :run_id AND finished_at IS NULL;
