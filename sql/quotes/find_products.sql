-- The products that each text might mean. The article's key is coarse, so the caller compares the spellings.
WITH wanted AS (
    SELECT unnest(CAST(:texts AS text[])) AS text
),
catalog AS (
    SELECT partition_id, source
    FROM ingest.partition
    WHERE kind = 'catalog' AND partition_id <> ALL(CAST((SELECT departed_partitions FROM ingest.offer_terms) AS integer[]))
)
SELECT wanted.text, found.way, m.match_id, c.source, p.sku, p.name, m.brand, m.article
FROM wanted
-- OFFSET 0 keeps each look-up on its index, however long the list is.
CROSS JOIN LATERAL (
    SELECT 'article', id FROM ingest.product_match WHERE article_key = ingest.make_article_key(wanted.text) AND article IS NOT NULL
    UNION ALL
    SELECT 'barcode', id FROM ingest.product_match WHERE barcode_key = ingest.make_barcode_key(wanted.text)
    UNION ALL
    SELECT named.way, (SELECT id FROM ingest.product_row WHERE (partition_id, sku) = (catalog.partition_id, named.sku))
    FROM catalog, LATERAL (
        SELECT 'sku', wanted.text
        UNION ALL
        SELECT 'source/sku', substr(wanted.text, length(source) + 2) WHERE wanted.text ^@ (source || '/')
    ) AS named (way, sku)
    OFFSET 0
) AS found (way, id)
CROSS JOIN LATERAL (SELECT * FROM ingest.product_match WHERE id = found.id OFFSET 0) AS m
CROSS JOIN LATERAL (SELECT sku, name FROM ingest.product_row WHERE id = m.id OFFSET 0) AS p
JOIN catalog c USING (partition_id)
ORDER BY c.source, p.sku;
