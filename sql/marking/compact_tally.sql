WITH old AS (
    DELETE FROM ingest.marking_tally WHERE ctid = ANY(ARRAY(SELECT ctid FROM ingest.marking_tally FOR UPDATE SKIP LOCKED))
    RETURNING *
)
INSERT INTO ingest.marking_tally SELECT status, sum(codes) FROM old GROUP BY status HAVING sum(codes) <> 0;
