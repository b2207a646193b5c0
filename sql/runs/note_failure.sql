INSERT INTO ingest.failure AS stored (subject, kind, message, run_id, details, seal)
VALUES (:subject, :kind, :message, :run_id, CAST(:details AS json), :seal)
ON CONFLICT (subject, kind) DO UPDATE
SET message = excluded.message, run_id = excluded.run_id, details = excluded.details, seal = excluded.seal,
    failed_at = now(), times = stored.times + 1;
