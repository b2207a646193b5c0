-- Ages are taken by the server's clock, which every process shares.
SELECT CAST(extract(epoch FROM now() - ticked_at) AS float8) AS seconds,
       to_regclass('dagster.daemon_heartbeats') IS NOT NULL AS has_heartbeats
FROM ingest.monitor;
