-- Lease the longest-overdue batch after the given one. Commit before calling the registry.
-- A dead worker's batch simply becomes available again. The queue is written out so that its partial index is used.
UPDATE ingest.marking_batch
SET lease_id = gen_random_uuid(), available_at = now() + make_interval(secs => :lease_seconds)
WHERE batch_id = (
    SELECT batch_id FROM ingest.marking_batch
    WHERE queue = '{queue}' AND (due_at, batch_id) > (:due_at, :batch_id) AND due_at <= now() AND available_at <= now()
    ORDER BY due_at, batch_id
    LIMIT 1
    FOR UPDATE SKIP LOCKED
)
RETURNING batch_id, lease_id, now() AS claimed_at, due_at, attempts, vanished;
