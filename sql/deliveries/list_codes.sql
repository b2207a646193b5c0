-- Those that the file itself lists. One that it repeats may come twice.
SELECT code.cis, listed.line
FROM (
    SELECT listed.* FROM ingest.marking_import_part CROSS JOIN unnest(code_ids, lines) AS listed (code_id, line)
    WHERE import_id = :import_id AND is_listed
    LIMIT :limit
) AS listed
CROSS JOIN LATERAL (SELECT cis FROM ingest.marking_code WHERE code_id = listed.code_id OFFSET 0) AS code
ORDER BY listed.line, listed.code_id;
