-- In one order for all importers, so that two with the same lines cannot deadlock.
INSERT INTO ingest.marking_refusal (digest, file, line, text, reason)
SELECT digest, file, line, text, reason
FROM json_to_recordset(CAST(:refusals AS json)) AS given (digest bigint, file text, line bigint, text text, reason text)
ORDER BY digest
ON CONFLICT DO NOTHING;
