INSERT INTO ingest.sweep_lots (sweep_id, lots, spared_skus)
VALUES (:sweep_id, CAST(:lots AS json), CAST(:spared_skus AS text[]));
