INSERT INTO ingest.sweep_batch (sweep_id, listing_digest, seen_ids, spared_ids)
VALUES (:sweep_id, :listing_digest, CAST(:seen_ids AS bigint[]), CAST(:spared_ids AS bigint[]));
