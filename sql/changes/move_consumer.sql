UPDATE ingest.change_consumer SET last_change_id = :change_id
WHERE name = :name AND last_change_id IS DISTINCT FROM :change_id;
