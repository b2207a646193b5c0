SELECT EXISTS (SELECT FROM ingest.marking_batch WHERE queue = '{queue}' AND due_at <= now() AND available_at <= now())
    OR '{queue}' = 'repeat' AND EXISTS (
        SELECT FROM ingest.marking_batch WHERE queue = 'final' AND final_status <> ALL(CAST(:final_statuses AS text[]))
    );
