SELECT import_id FROM ingest.marking_import WHERE dropped_at IS NOT NULL AND verify_at <= now() ORDER BY import_id;
