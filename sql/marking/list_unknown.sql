-- Both ways the codes are lines of one text. OFFSET 0 keeps it one index lookup per code, whatever the statistics say.
SELECT coalesce(string_agg(cis, E'\n'), '')
FROM string_to_table(:codes, E'\n') AS given (cis)
WHERE NOT EXISTS (SELECT FROM ingest.marking_code known WHERE known.cis = given.cis OFFSET 0);
