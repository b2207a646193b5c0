INSERT INTO ingest.marking_batch (batch_id, queue, size)
SELECT batch_id, 'new', size FROM unnest(CAST(:batch_ids AS bigint[]), CAST(:sizes AS integer[])) AS given (batch_id, size);
