UPDATE ingest.marking_import SET dropped_at = NULL, verify_at = NULL
WHERE dropped_at IS NOT NULL AND verdict_changed_at IS NOT NULL;
