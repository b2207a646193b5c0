SELECT coalesce(invoice_line, line) AS line, text, reason
FROM ingest.marking_refusal
WHERE import_ids @> ARRAY[CAST(:import_id AS bigint)]
ORDER BY 1, 2
LIMIT :limit;
