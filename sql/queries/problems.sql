-- name: delete
DELETE FROM ingest.problem
WHERE (kind, subject) IN (SELECT kind, subject FROM json_populate_recordset(NULL::ingest.problem, CAST(:problems AS json)));

-- name: insert
INSERT INTO ingest.problem SELECT * FROM json_populate_recordset(NULL::ingest.problem, CAST(:problems AS json));

-- name: list
SELECT CAST(coalesce(json_agg(problem), json_build_array()) AS text) FROM ingest.problem;

-- name: lock
-- Reviews take turns, so that an older look at the facts cannot undo a newer one. A frozen reviewer loses its turn.
SELECT set_config('idle_in_transaction_session_timeout', '20s', true), pg_advisory_xact_lock(1768843112, 1);
