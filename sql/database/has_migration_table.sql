SELECT to_regclass('ingest.schema_migration') IS NOT NULL;
