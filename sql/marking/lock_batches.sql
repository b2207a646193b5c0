SELECT batch_id FROM ingest.marking_batch WHERE batch_id = ANY(:batch_ids) ORDER BY batch_id FOR UPDATE;
