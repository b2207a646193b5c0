-- Give a batch back unchecked. It uses up no attempt.
UPDATE ingest.marking_batch SET lease_id = NULL, available_at = now() + make_interval(secs => :seconds)
WHERE batch_id = :batch_id AND lease_id = :lease_id;
