-- From the batches and the tally alone: the codes are never scanned.
SELECT coalesce(sum(size), 0) AS codes,
       coalesce(sum(size) FILTER (WHERE queue = 'new' AND error IS NULL), 0) AS new,
       coalesce(sum(size) FILTER (WHERE queue = 'repeat' AND due_at <= now() AND error IS NULL), 0) AS due,
       coalesce(sum(size) FILTER (WHERE lease_id IS NOT NULL AND available_at > now()), 0) AS processing,
       coalesce(sum(size) FILTER (WHERE error IS NOT NULL AND vanished IS NULL), 0) AS errors,
       coalesce(sum(size) FILTER (WHERE vanished = 'held'), 0) AS held,
       min(due_at) FILTER (WHERE queue <> 'final' AND due_at <= now() AND error IS NULL) AS oldest_due_at,
       (SELECT count(*) FROM ingest.marking_inbox) AS inbox,
       (
           SELECT coalesce(json_object_agg(status, codes ORDER BY codes DESC), json_build_object())
           FROM (SELECT status, sum(codes) AS codes FROM ingest.marking_tally GROUP BY status HAVING sum(codes) <> 0) AS tally
       ) AS by_status
FROM ingest.marking_batch;
