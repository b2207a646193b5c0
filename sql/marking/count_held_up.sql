-- The codes that are due and that no run has, but that may be claimed only within the next :seconds.
SELECT coalesce(sum(codes), 0)::bigint
FROM ingest.sum_marking_tally()
WHERE queue IN ('new', 'repeat') AND due_at <= now() AND NOT is_leased AND NOT has_error
  AND claimable_at > now() AND claimable_at <= now() + make_interval(secs => :seconds);
