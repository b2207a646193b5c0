SELECT import_id, name FROM ingest.marking_import ORDER BY import_id DESC LIMIT 5;
