-- The same rows, without a trip through JSON.
CREATE OR REPLACE FUNCTION ingest.list_shown()
RETURNS TABLE (entity text, kind text, source text, credential text, sku text, row_values ingest.change_values)
LANGUAGE sql STABLE AS $$
    SELECT 'product', 'catalog', source, credential, sku, CAST(ROW(
        NULL, NULL, is_active, name, brand, article, barcode, attributes, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL,
        unit, pack_size, order_multiple
    ) AS ingest.change_values) FROM ingest.products
    UNION ALL
    SELECT 'price', 'commerce', source, credential, sku, CAST(ROW(
        price_type, NULL, true, NULL, NULL, NULL, NULL, NULL, amount, amount_text, currency, on_request, vat_included, vat_rate, min_quantity,
        NULL, NULL, NULL, unit, pack_size, order_multiple
    ) AS ingest.change_values) FROM ingest.prices
    UNION ALL
    SELECT 'stock', 'commerce', source, credential, sku, CAST(ROW(
        NULL, warehouse, true, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, quantity, quantity_text, warehouse_name,
        unit, NULL, NULL
    ) AS ingest.change_values) FROM ingest.stock
$$;
