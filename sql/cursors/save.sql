-- Call in the transaction that saves the page.
INSERT INTO ingest.incremental_sync_cursor (source, scope, sweep_id, boundary)
VALUES (:source, :scope, :sweep_id, CAST(:boundary AS jsonb))
ON CONFLICT (source, scope) DO UPDATE
SET sweep_id = excluded.sweep_id, boundary = excluded.boundary, updated_at = now();
