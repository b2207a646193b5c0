-- Quotes: finding the products that a buyer means, and their prices.

-- name: find_products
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

-- name: list_prices
-- Every price that can be bought at, for the competing offers of these matches, with the offer's stock.
SELECT o.match_id, o.product_id, o.source, o.credential, o.sku, o.name,
       u.price_type, u.price_type = o.price_type AS is_preferred, u.min_quantity, u.order_multiple,
       u.amount, ingest.read_currency(u.currency) AS currency, u.vat_included, u.unit,
       ingest.read_unit(u.unit) ->> 0 AS unit_name,
       -- A kilometre can be cut, and a pack cannot.
       CAST(ingest.read_unit(u.unit) ->> 1 AS numeric) IS NOT DISTINCT FROM u.base_units AS is_divisible,
       u.base_unit, u.base_units, u.least_unit_price, u.least_currency, u.is_vat_counted, u.caveat,
       o.in_stock, o.base_quantity_min,
       CASE WHEN ingest.read_unit(coalesce(o.stock_unit, u.unit)) IS NOT DISTINCT FROM ingest.read_unit(u.unit)
            THEN o.quantity_min END AS quantity_min,
       EXISTS (
           SELECT FROM ingest.stock s
           WHERE (s.source, s.credential, s.sku) = (o.source, o.credential, o.sku)
             AND s.quantity IS NULL AND ingest.read_availability(s.quantity_text)
           OFFSET 0
       ) AS may_have_more,
       least(u.confirmed_at, o.stock_confirmed_at) AS confirmed_at
FROM ingest.offers o
CROSS JOIN LATERAL (SELECT * FROM ingest.unit_prices WHERE product_id = o.product_id OFFSET 0) AS u
WHERE o.match_id = ANY(CAST(:match_ids AS bigint[])) AND o.is_competing
  AND u.amount > 0 AND u.price_rank < 4 AND u.vat_included IS NOT DISTINCT FROM o.vat_included
ORDER BY o.source, o.credential, o.sku, u.price_type, u.min_quantity NULLS FIRST;

-- name: read_units
-- A buyer's units, read as a supplier's are.
SELECT spelling, measure ->> 0 AS name, CAST(measure ->> 1 AS numeric) AS size
FROM unnest(CAST(:spellings AS text[])) AS spelling, ingest.read_unit(spelling) AS measure
WHERE measure IS NOT NULL;
