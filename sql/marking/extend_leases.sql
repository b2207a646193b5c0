-- Only a lease that still holds, and that no save has locked.
UPDATE ingest.marking_batch SET available_at = now() + make_interval(secs => :seconds)
WHERE batch_id = ANY(ARRAY(
    SELECT batch_id FROM ingest.marking_batch
    WHERE batch_id = ANY(:batch_ids) AND lease_id = ANY(:lease_ids) AND available_at > now()
    FOR UPDATE SKIP LOCKED
));
