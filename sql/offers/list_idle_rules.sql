-- The products that `same` or `different` names, and that no catalog lists.
SELECT DISTINCT entry
FROM unnest(CAST(:names AS text[])) AS entry
WHERE NOT EXISTS (
    SELECT FROM ingest.partition c
    JOIN ingest.product_row p USING (partition_id)
    WHERE c.source = split_part(entry, '/', 1) AND p.sku = substr(entry, length(c.source) + 2) AND p.is_active
)
ORDER BY entry;
