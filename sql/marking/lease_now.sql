-- Lease locked batches, due or not. The answer decides anew whether a code's status is final.
UPDATE ingest.marking_batch
SET lease_id = gen_random_uuid(), available_at = now() + make_interval(secs => :lease_seconds),
    queue = CASE WHEN queue = 'final' THEN 'repeat' ELSE queue END, final_status = NULL
WHERE batch_id = ANY(:batch_ids)
RETURNING batch_id, lease_id, now() AS claimed_at, due_at, attempts, vanished;
