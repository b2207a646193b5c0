SELECT import_id FROM ingest.marking_import WHERE digest = :digest;
