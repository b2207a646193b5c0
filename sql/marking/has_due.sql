SELECT EXISTS (
    SELECT FROM ingest.sum_marking_tally()
    WHERE queue = :queue AND claimable_at <= now()
       OR queue = 'final' AND :queue = 'repeat' AND status <> ALL(CAST(:final_statuses AS text[]))
);
