-- Replace the tally's rows with their sums, once they are many more than those.
-- The lock waits for the writers, so that no row commits behind the new start. If one is slow, a later call does it.
DO $$
DECLARE
    old_start bigint := (SELECT coalesce(max(id), 0) FROM ingest.marking_tally WHERE is_start);
    new_start bigint;
BEGIN
    IF (SELECT max(id) FROM ingest.marking_tally) - old_start > (SELECT 50 + 2 * count(*) FROM ingest.sum_marking_tally()) THEN
        SET LOCAL lock_timeout = '200ms';
        LOCK TABLE ingest.marking_tally IN SHARE ROW EXCLUSIVE MODE;
        INSERT INTO ingest.marking_tally (codes, is_start) VALUES (0, true) RETURNING id INTO new_start;
        WITH old AS (
            DELETE FROM ingest.marking_tally WHERE id >= old_start AND id < new_start RETURNING *
        )
        INSERT INTO ingest.marking_tally (codes, due_at, claimable_at, is_leased, has_error, queue, vanished, status)
        SELECT sum(codes), due_at, claimable_at, is_leased, has_error, queue, vanished, status
        FROM old
        GROUP BY due_at, claimable_at, is_leased, has_error, queue, vanished, status
        HAVING sum(codes) <> 0;
    END IF;
EXCEPTION WHEN lock_not_available THEN
    NULL;
END
$$;
