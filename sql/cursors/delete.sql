DELETE FROM ingest.incremental_sync_cursor WHERE source = :source AND scope = :scope;
