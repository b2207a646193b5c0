-- name: clear_failures
-- A secret that was accepted for one subject is good for the others that share it.
DELETE FROM ingest.failure WHERE subject = :subject OR (kind = 'rejection' AND subject = ANY(CAST(:sharing AS text[])));

-- name: list_failures
SELECT subject, kind, message, run_id, details, seal, first_failed_at, failed_at, times
FROM ingest.failure
ORDER BY failed_at DESC;

-- name: list_paused
SELECT subject, changed_at AS since, paused_by, reason FROM ingest.pause WHERE is_paused;

-- name: note_failure
INSERT INTO ingest.failure AS stored (subject, kind, message, run_id, details, seal)
VALUES (:subject, :kind, :message, :run_id, CAST(:details AS json), :seal)
ON CONFLICT (subject, kind) DO UPDATE
SET message = excluded.message, run_id = excluded.run_id, details = excluded.details, seal = excluded.seal,
    failed_at = now(), times = stored.times + 1;

-- name: set_pause
-- Returns a row if that changed anything.
INSERT INTO ingest.pause AS stored (subject, is_paused, paused_by, reason)
SELECT :subject, :is_paused, :paused_by, :reason
WHERE :is_paused OR EXISTS (SELECT FROM ingest.pause WHERE subject = :subject)
ON CONFLICT (subject) DO UPDATE
SET is_paused = excluded.is_paused, paused_by = excluded.paused_by, reason = excluded.reason, changed_at = now()
WHERE stored.is_paused <> excluded.is_paused
RETURNING subject;
