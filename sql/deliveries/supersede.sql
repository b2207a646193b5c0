-- A corrected UPD takes the place of the earlier ones with its seller, number and date.
UPDATE ingest.marking_import earlier SET dropped_at = NULL, verify_at = NULL
FROM ingest.marking_import later
WHERE later.import_id = :import_id AND earlier.import_id < later.import_id AND earlier.dropped_at IS NOT NULL
  AND (later.dropped_at IS NOT NULL OR later.verdict = 'ok')
  AND (earlier.seller_inn, earlier.document_number, earlier.document_date) = (later.seller_inn, later.document_number, later.document_date);
