-- name: get_alerts
SELECT CAST(alerts AS text) FROM ingest.monitor;

-- name: lock_alerts
-- Held until the session ends, so that only one process sends each message.
SELECT pg_try_advisory_lock(1768843112, 0);

-- name: save_alerts
UPDATE ingest.monitor SET alerts = CAST(:alerts AS jsonb) WHERE alerts <> CAST(:alerts AS jsonb);
