-- No row means that another importer has just added it.
INSERT INTO ingest.marking_import (
    digest, kind, name, document_number, document_date, seller_inn, seller_name, buyer_inn, buyer_name
)
VALUES (:digest, :kind, :name, :document_number, :document_date, :seller_inn, :seller_name, :buyer_inn, :buyer_name)
ON CONFLICT DO NOTHING
RETURNING import_id;
