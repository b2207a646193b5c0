-- Returns a row if that changed anything.
INSERT INTO ingest.pause AS stored (subject, is_paused, paused_by, reason)
SELECT :subject, :is_paused, :paused_by, :reason
WHERE :is_paused OR EXISTS (SELECT FROM ingest.pause WHERE subject = :subject)
ON CONFLICT (subject) DO UPDATE
SET is_paused = excluded.is_paused, paused_by = excluded.paused_by, reason = excluded.reason, changed_at = now()
WHERE stored.is_paused <> excluded.is_paused
RETURNING subject;
