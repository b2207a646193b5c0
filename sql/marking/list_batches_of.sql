SELECT batch_id FROM ingest.marking_batch
WHERE batch_id = ANY(ARRAY(SELECT DISTINCT batch_id FROM ingest.marking_code WHERE code_id = ANY(CAST(:code_ids AS bigint[]))))
  AND queue = ANY(:queues);
