SELECT unnest(code_ids) FROM ingest.marking_import_part WHERE import_id = :import_id AND (:with_listed OR NOT is_listed);
