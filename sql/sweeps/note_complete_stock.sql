UPDATE ingest.scope SET complete_stock = CAST(:warehouses AS text[]) WHERE scope_id = :scope_id;
