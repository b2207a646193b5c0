-- Codes whose status has left final_statuses are rechecked again.
UPDATE ingest.marking_batch SET queue = 'repeat', final_status = NULL
WHERE queue = 'final' AND final_status <> ALL(CAST(:final_statuses AS text[]));
