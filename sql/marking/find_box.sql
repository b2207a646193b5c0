-- It reads every box, so it is for a code whose own item names none.
SELECT cis FROM ingest.marking_code
WHERE code_id = (SELECT code_id FROM ingest.marking_fact WHERE :cis = ANY(contents) LIMIT 1);
