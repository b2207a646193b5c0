SELECT run_id FROM ingest.scope_locks() WHERE scope_id = :scope_id;
