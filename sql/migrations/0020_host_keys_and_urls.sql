-- The keys of SFTP servers, which were kept on each machine.

CREATE TABLE ingest.host_key (
    host text PRIMARY KEY,
    key text NOT NULL
);

-- Earlier releases kept a file's whole path, and a failed request's whole address. Either may hold a key.
-- Each is cut down to its host. The next sweep names the file again.

CREATE FUNCTION pg_temp.hide_paths(text) RETURNS text LANGUAGE sql IMMUTABLE
RETURN regexp_replace($1, '(https?://[^/?\s"\\]+)[/?](?:[^\s"\\]|\\+u)+', '\1/…', 'gi');

DO $$
DECLARE
    -- Events also link to the manual and the UI, so only requests, and the hosts of files, are cut there.
    request text := '((?:GET |POST |Read |points to )https?://[^/?\s"\\]+' || coalesce((
        SELECT string_agg(DISTINCT '|' || regexp_replace(substring(name FROM '^https?://[^/]+'), '(\W)', '\\\1', 'g'), '')
        FROM ingest.swept_file
    ), '') || ')[/?](?:[^\s"\\]|\\+u)+';
BEGIN
    IF to_regclass('dagster.event_logs') IS NOT NULL THEN
        UPDATE dagster.event_logs SET event = regexp_replace(event, request, '\1/…', 'g')
        WHERE event LIKE '%://%' AND event ~ request;
    END IF;
END $$;

UPDATE ingest.swept_file SET name = pg_temp.hide_paths(name) WHERE name LIKE 'http%';

UPDATE ingest.incremental_sync_cursor
SET boundary = jsonb_set(boundary, '{extra,file,name}', to_jsonb(pg_temp.hide_paths(boundary #>> '{extra,file,name}')))
WHERE boundary #>> '{extra,file,name}' LIKE 'http%';

UPDATE ingest.sweep
SET message = pg_temp.hide_paths(message), restart_reason = pg_temp.hide_paths(restart_reason)
WHERE concat(message, restart_reason) LIKE '%://%';

UPDATE ingest.failure SET message = pg_temp.hide_paths(message);

UPDATE ingest.request_budget SET pause_reason = pg_temp.hide_paths(pause_reason);

UPDATE ingest.problem
SET cause = pg_temp.hide_paths(cause),
    last_error = pg_temp.hide_paths(last_error),
    details = CAST(pg_temp.hide_paths(CAST(details AS text)) AS json);

DROP FUNCTION pg_temp.hide_paths;

COMMENT ON COLUMN ingest.files.name IS 'Its path or address, with no login. Over HTTP, only the host and a plain file name.';
