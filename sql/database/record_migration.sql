INSERT INTO ingest.schema_migration (version) VALUES (:version);
