-- The newest first.
SELECT import_id, name, document_number, seller_name, verdict, failures, unchecked, verdict_changed_at, run_id
FROM ingest.marking_import
WHERE dropped_at IS NOT NULL AND verdict_changed_at IS NOT NULL
ORDER BY verdict_changed_at DESC;
