SELECT batch_id FROM ingest.marking_batch
WHERE queue IN ('repeat', 'final') AND checked_at >= coalesce(CAST(:since AS timestamptz), '-infinity')
ORDER BY batch_id;
