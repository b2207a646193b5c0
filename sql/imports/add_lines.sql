-- A long line comes in several chunks, and each knows as much of its marked quantity as had been read.
INSERT INTO ingest.marking_invoice_line AS stored (import_id, line, product_name, quantity, unit_code, marked_quantity, codes)
SELECT :import_id, given.*
FROM json_to_recordset(CAST(:lines AS json))
    AS given (line integer, product_name text, quantity numeric, unit_code text, marked_quantity numeric, codes jsonb)
ORDER BY line
ON CONFLICT (import_id, line) DO UPDATE
SET codes = stored.codes || excluded.codes,
    marked_quantity = CASE WHEN stored.marked_quantity + excluded.marked_quantity IS NOT NULL
                           THEN greatest(stored.marked_quantity, excluded.marked_quantity) END;
