-- The keys of the products that rules name as source/sku.
SELECT m.article_key, m.barcode_key, m.match_id
FROM unnest(CAST(:names AS text[])) AS entry
JOIN ingest.partition c ON c.source = split_part(entry, '/', 1) AND c.kind = 'catalog'
JOIN {schema}.product_row p ON (p.partition_id, p.sku) = (c.partition_id, substr(entry, length(c.source) + 2))
JOIN {schema}.product_match m USING (id);
