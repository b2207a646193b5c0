-- A buyer's units, read as a supplier's are.
SELECT spelling, measure ->> 0 AS name, CAST(measure ->> 1 AS numeric) AS size
FROM unnest(CAST(:spellings AS text[])) AS spelling, ingest.read_unit(spelling) AS measure
WHERE measure IS NOT NULL;
