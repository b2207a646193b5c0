-- Finding products by a code or by words, and keeping the index of words current.

-- name: clear_terms
-- Not TRUNCATE, which would block those who search meanwhile.
DELETE FROM ingest.search_term;

-- name: find_by_article_keys
-- The products that have one of these keys, and the first few whose key begins so.
SELECT id, article_key
FROM unnest(CAST(:keys AS text[])) AS wanted (key)
CROSS JOIN LATERAL (SELECT id, article_key FROM ingest.product_match WHERE article_key = wanted.key OFFSET 0) AS found
UNION ALL
(
    SELECT id, article_key FROM ingest.product_match
    WHERE article_key > :prefix AND article_key < :prefix || chr(1114111)
    ORDER BY article_key
    LIMIT :limit
);

-- name: find_by_codes
-- The products that each text might mean. The article's key is coarse, so the caller compares the spellings.
WITH wanted AS (
    SELECT unnest(CAST(:texts AS text[])) AS text
),
catalog AS (
    SELECT partition_id, source
    FROM ingest.partition
    WHERE kind = 'catalog' AND partition_id <> ALL(CAST((SELECT departed_partitions FROM ingest.offer_terms) AS integer[]))
)
SELECT wanted.text, found.way, m.match_id, c.source, p.sku, p.name, m.brand, m.article, m.doubt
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

-- name: get_products
-- Those of these products that are active and matched, as they are now.
SELECT id, p.partition_id, m.match_id, p.sku, p.name, m.brand, m.article
FROM unnest(CAST(:ids AS bigint[])) AS wanted (id)
CROSS JOIN LATERAL (SELECT partition_id, sku, name FROM ingest.product_row WHERE id = wanted.id AND is_active OFFSET 0) AS p
CROSS JOIN LATERAL (SELECT match_id, brand, article FROM ingest.product_match WHERE id = wanted.id OFFSET 0) AS m;

-- name: get_terms
-- The products of each of these terms.
SELECT term, products FROM ingest.search_term WHERE term = ANY(CAST(:terms AS text[]));

-- name: has_backlog
-- Whether any product has changed since it was indexed.
SELECT EXISTS (SELECT FROM ingest.search_backlog);

-- name: list_catalogs
-- Every catalog, and whether it has left the config.
SELECT partition_id, source, partition_id = ANY(departed_partitions) AS has_departed
FROM ingest.partition, ingest.offer_terms
WHERE kind = 'catalog';

-- name: list_texts
-- What is indexed of the active products in a range of ids, and of some others.
SELECT id, partition_id, concat_ws(' ', brand, name), coalesce(article, '')
FROM ingest.product_row
WHERE is_active AND (id >= CAST(:first_id AS bigint) AND id < CAST(:end_id AS bigint) OR id = ANY(CAST(:ids AS bigint[])));

-- name: lock
-- One indexer at a time, until its transaction ends.
SELECT pg_advisory_xact_lock(hashtext('ingest.search_term'));

-- name: save_terms
-- Replace the products of each of these terms.
INSERT INTO ingest.search_term (term, products)
SELECT * FROM unnest(CAST(:terms AS text[]), CAST(:products AS bytea[]))
ON CONFLICT (term) DO UPDATE SET products = excluded.products;

-- name: take_backlog
-- The range that holds the new products, and the changed ones. Read them after this, so that no change is missed.
WITH taken AS (
    DELETE FROM ingest.search_backlog RETURNING new_ids, changed_ids
)
SELECT min(lower(new_ids)), max(upper(new_ids)), ARRAY(SELECT DISTINCT unnest(changed_ids) FROM taken) FROM taken;
