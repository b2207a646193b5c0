SELECT coalesce(max(version), 0) FROM ingest.schema_migration;
