SELECT import_id, kind, name, document_number, document_date, seller_inn, seller_name, buyer_inn, buyer_name
FROM ingest.marking_import
WHERE import_id = :import_id;
