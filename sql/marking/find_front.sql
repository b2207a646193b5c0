-- When the longest-overdue batch that can be claimed fell due. Null if there is none.
SELECT min(due_at) FROM ingest.sum_marking_tally() WHERE queue = :queue AND claimable_at <= now();
