-- Parsing the attributes would round their numbers.
SELECT *, CAST(attributes AS text) AS attributes_json FROM ingest.changes WHERE change_id > :after ORDER BY change_id;
