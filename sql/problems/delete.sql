DELETE FROM ingest.problem
WHERE (kind, subject) IN (SELECT kind, subject FROM json_populate_recordset(NULL::ingest.problem, CAST(:problems AS json)));
