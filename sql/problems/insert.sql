INSERT INTO ingest.problem SELECT * FROM json_populate_recordset(NULL::ingest.problem, CAST(:problems AS json));
