SELECT max(sweep_id) FROM ingest.sweep WHERE scope_id = :scope_id;
