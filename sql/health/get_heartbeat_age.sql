-- The daemon exits if any of its threads dies, so its newest beat speaks for all. Dagster stores it in UTC.
SELECT CAST(extract(epoch FROM now() - max(timestamp) AT TIME ZONE 'UTC') AS float8) FROM dagster.daemon_heartbeats;
