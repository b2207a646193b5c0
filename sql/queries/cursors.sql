-- Where each sweep stands, and the lock that gives a partition one writer.

-- name: add_partition
-- NOT EXISTS saves a sequence number, which ON CONFLICT alone would burn on every call.
INSERT INTO ingest.partition (source, kind, credential)
SELECT :source, :kind, :credential
WHERE NOT EXISTS (SELECT FROM ingest.partition WHERE (source, kind, credential) = (:source, :kind, :credential))
ON CONFLICT DO NOTHING;

-- name: delete
-- A sweep that is complete or reset has no cursor.
DELETE FROM ingest.incremental_sync_cursor WHERE source = :source AND scope = :scope;

-- name: get
-- Where a partition's unfinished sweep stands.
SELECT sweep_id, boundary FROM ingest.incremental_sync_cursor WHERE source = :source AND scope = :scope;

-- name: get_holder
-- The run that has a partition's lock.
SELECT run_id FROM ingest.partition_locks() WHERE partition_id = :partition_id;

-- name: get_partition_id
-- The id is also the key of the partition's lock.
SELECT partition_id FROM ingest.partition WHERE (source, kind, credential) = (:source, :kind, :credential);

-- name: holds_lock
-- Behind a pooler it is asked for every page, so it does without partition_locks(), which reads every session's activity too.
SELECT EXISTS (
    SELECT FROM pg_locks
    WHERE locktype = 'advisory' AND granted AND pid = pg_backend_pid()
      AND classid = 1768843109 AND objid = :partition_id AND objsubid = 2
);

-- name: lock
-- Held until the session ends. The short wait outlasts the session of a run that was just killed.
SELECT set_config('lock_timeout', '1500', true), pg_advisory_lock(1768843109, CAST(:partition_id AS integer));

-- name: prepare_session
-- Name the connection after its run, and have the server notice soon if that run dies:
-- within half a second if it is killed in mid-statement, and a minute if its machine vanishes.
-- The connection idles while a page is fetched, so no idle timeout may end it.
SELECT pg_backend_pid(),
       set_config('application_name', :holder, false),
       set_config('client_connection_check_interval', '500', false),
       set_config('tcp_keepalives_idle', '30', false),
       set_config('tcp_keepalives_interval', '10', false),
       set_config('tcp_keepalives_count', '3', false),
       set_config('idle_session_timeout', '0', false);

-- name: save
-- Prepared, as it runs for every page.
-- Call in the transaction that saves the page.
INSERT INTO ingest.incremental_sync_cursor (source, scope, sweep_id, boundary)
VALUES (:source, :scope, :sweep_id, CAST(:boundary AS jsonb))
ON CONFLICT (source, scope) DO UPDATE
SET sweep_id = excluded.sweep_id, boundary = excluded.boundary, updated_at = now();

-- name: unlock
-- Release this session's locks.
SELECT pg_advisory_unlock_all();

-- name: identify_holder
-- The session and the run that have a partition's lock.
SELECT pid, run_id FROM ingest.partition_locks() WHERE partition_id = :partition_id;

-- name: lock_as_deputy
-- A second connection writes for the partition's holder. The next holder finds it by this lock.
SELECT set_config('client_connection_check_interval', '500', true), pg_advisory_xact_lock(1768843111, CAST(:partition_id AS integer));

-- name: end_deputies
-- One that is still there serves a run which has lost the partition.
SELECT pg_terminate_backend(pid, 5000) FROM pg_locks
WHERE locktype = 'advisory' AND classid = 1768843111 AND objid = :partition_id AND objsubid = 2
  AND database = (SELECT oid FROM pg_database WHERE datname = current_database());
