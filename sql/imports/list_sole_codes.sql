-- The codes that no other import has. Others' parts are read only if their ids may be among this import's.
WITH span AS (
    SELECT min(first_code_id) AS first_id, max(last_code_id) AS last_id FROM ingest.marking_import_part WHERE import_id = :import_id
)
SELECT code_id
FROM span
JOIN ingest.marking_import_part ON first_code_id <= last_id AND last_code_id >= first_id
CROSS JOIN unnest(code_ids) AS code_id
GROUP BY code_id
HAVING bool_and(import_id = :import_id)
ORDER BY code_id;
