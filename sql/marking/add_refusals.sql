-- In one order for all importers, so that two with the same lines cannot deadlock.
INSERT INTO ingest.marking_refusal AS stored (digest, file, line, text, reason, invoice_line, import_ids)
SELECT DISTINCT ON (digest) digest, file, line, text, reason, invoice_line, array_remove(ARRAY[import_id], NULL)
FROM json_to_recordset(CAST(:refusals AS json))
    AS given (digest bigint, file text, line bigint, text text, reason text, invoice_line integer, import_id bigint)
ORDER BY digest
ON CONFLICT (digest) DO UPDATE SET import_ids = stored.import_ids || excluded.import_ids, invoice_line = excluded.invoice_line
WHERE NOT stored.import_ids @> excluded.import_ids;
