SELECT count(DISTINCT code_id) FROM ingest.marking_import_part CROSS JOIN unnest(code_ids) AS code_id WHERE import_id = :import_id;
