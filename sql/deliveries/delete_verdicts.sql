DELETE FROM ingest.marking_verdict WHERE import_id = :import_id;
