SELECT line, product_name, quantity, unit_code, marked_quantity, codes
FROM ingest.marking_invoice_line
WHERE import_id = :import_id
ORDER BY line;
