INSERT INTO ingest.marking_import_part (import_id, is_listed, digest, first_code_id, last_code_id, code_ids, lines)
VALUES (:import_id, :is_listed, :digest, :first_code_id, :last_code_id, CAST(:code_ids AS bigint[]), CAST(:lines AS integer[]))
ON CONFLICT DO NOTHING;
