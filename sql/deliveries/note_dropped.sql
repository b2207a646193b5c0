UPDATE ingest.marking_import SET dropped_at = now(), verify_at = now(), verdict_changed_at = NULL
WHERE import_id = ANY(CAST(:import_ids AS bigint[])) AND kind = 'upd';
