SELECT error FROM ingest.marking_batch WHERE error IS NOT NULL AND vanished IS NULL ORDER BY size DESC, batch_id LIMIT 1;
