SELECT EXISTS (SELECT FROM ingest.scope_locks() WHERE scope_id = :scope_id AND pid = pg_backend_pid());
