-- From the tally alone: neither the codes nor the batches are read.
SELECT coalesce(sum(codes) FILTER (WHERE queue IS NOT NULL), 0)::bigint AS codes,
       coalesce(sum(codes) FILTER (WHERE queue = 'new' AND NOT has_error), 0)::bigint AS new,
       coalesce(sum(codes) FILTER (WHERE queue = 'repeat' AND due_at <= now() AND NOT has_error), 0)::bigint AS due,
       coalesce(sum(codes) FILTER (WHERE is_leased AND claimable_at > now()), 0)::bigint AS processing,
       coalesce(sum(codes) FILTER (WHERE has_error AND vanished IS NULL), 0)::bigint AS errors,
       coalesce(sum(codes) FILTER (WHERE has_error AND vanished IS NULL AND queue = 'new'), 0)::bigint AS new_errors,
       coalesce(sum(codes) FILTER (WHERE vanished = 'held'), 0)::bigint AS held,
       coalesce(sum(codes) FILTER (WHERE queue = 'untracked'), 0)::bigint AS untracked,
       min(due_at) FILTER (WHERE queue IN ('new', 'repeat') AND due_at <= now() AND NOT has_error) AS oldest_due_at,
       (SELECT count(*) FROM ingest.marking_inbox) AS inbox,
       (SELECT arrived_at FROM ingest.marking_inbox ORDER BY id LIMIT 1) AS oldest_arrived_at,
       coalesce(json_object_agg(status, codes ORDER BY codes DESC) FILTER (WHERE queue IS NULL), json_build_object()) AS by_status
FROM ingest.sum_marking_tally();
