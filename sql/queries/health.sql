-- name: get_heartbeat_age
-- The daemon exits if any of its threads dies, so its newest beat speaks for all. Dagster stores it in UTC.
SELECT CAST(extract(epoch FROM now() - max(timestamp) AT TIME ZONE 'UTC') AS float8) FROM dagster.daemon_heartbeats;

-- name: get_tick_age
-- Ages are taken by the server's clock, which every process shares.
SELECT CAST(extract(epoch FROM now() - ticked_at) AS float8) AS seconds,
       to_regclass('dagster.daemon_heartbeats') IS NOT NULL AS has_heartbeats
FROM ingest.monitor;

-- name: list_hosts
SELECT host, requests, CAST(extract(epoch FROM waited) AS float8) AS waited_seconds, pauses FROM ingest.request_budget;

-- name: note_tick
UPDATE ingest.monitor SET ticked_at = now();
