SELECT count(*) FROM ingest.marking_state WHERE code_id = ANY(CAST(:code_ids AS bigint[]));
