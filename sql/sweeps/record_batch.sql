INSERT INTO ingest.sweep_batch (sweep_id, seen_ids, spared_ids)
VALUES (:sweep_id, CAST(:seen_ids AS bigint[]), CAST(:spared_ids AS bigint[]));
