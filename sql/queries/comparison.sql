-- One product beside its rivals. OFFSET 0 keeps each look-up on its index, whatever the planner expects.

-- name: list_members
-- The SKU under each credential, retired or not, and then the other products of its match.
WITH own AS (
    SELECT p.id, m.match_id
    FROM ingest.partition c
    CROSS JOIN LATERAL (SELECT id FROM ingest.product_row WHERE (partition_id, sku) = (c.partition_id, :sku) OFFSET 0) AS p
    LEFT JOIN LATERAL (SELECT match_id FROM ingest.product_match WHERE id = p.id OFFSET 0) AS m ON true
    WHERE (source, kind) = (:source, 'catalog')
)
SELECT id, member.match_id, source, credential, sku, name, brand, article, barcode, unit, is_active, changed_at
FROM (
    TABLE own
    UNION
    SELECT rival.* FROM own, LATERAL (SELECT id, match_id FROM ingest.product_match WHERE match_id = own.match_id LIMIT :limit) AS rival
) AS member
CROSS JOIN LATERAL (
    SELECT partition_id, sku, name, brand, article, barcode, unit, is_active, changed_at FROM ingest.product_row WHERE id = member.id OFFSET 0
) AS p
JOIN ingest.partition USING (partition_id)
ORDER BY (source, sku) <> (:source, :sku), NOT is_active, source, credential, sku
LIMIT :limit;

-- name: list_near_misses
-- Products that are like those of this match, and were kept apart. Only one side of each pair has it noted.
WITH side AS (
    SELECT CAST(:match_id AS bigint) AS match_id
    UNION
    SELECT noting.match_id
    FROM ingest.product_match own
    CROSS JOIN LATERAL (
        SELECT match_id FROM ingest.product_match WHERE near_misses ? CAST(own.id AS text) AND near_misses IS NOT NULL OFFSET 0
    ) AS noting
    WHERE own.match_id = :match_id
)
SELECT DISTINCT other.*, reason
FROM side
CROSS JOIN LATERAL (SELECT * FROM ingest.match_suggestions WHERE match_id = side.match_id OFFSET 0) AS pair
CROSS JOIN LATERAL (
    SELECT source, sku, name WHERE other_match_id = :match_id
    UNION ALL
    SELECT other_source, other_sku, other_name WHERE pair.match_id = :match_id
) AS other
ORDER BY 1, 2
LIMIT :limit;

-- name: list_offers
-- For each product, the price that competes, if one does.
SELECT offer.*
FROM unnest(CAST(:ids AS bigint[])) AS wanted (id)
CROSS JOIN LATERAL (
    SELECT * FROM (SELECT * FROM ingest.offers WHERE product_id = wanted.id OFFSET 0) AS its ORDER BY is_competing DESC, price_type LIMIT 1
) AS offer;

-- name: list_prices
-- Every price of these products, with the factors of its unit price.
SELECT price.*
FROM unnest(CAST(:ids AS bigint[])) AS wanted (id)
CROSS JOIN LATERAL (SELECT * FROM ingest.unit_prices WHERE product_id = wanted.id OFFSET 0) AS price
ORDER BY price_rank, price_type, min_quantity NULLS FIRST;

-- name: list_price_states
-- A product's states of one price, or of all if :price_type is null, with the latest to end first.
-- A price that names no unit is for the product's unit of that time.
SELECT price_type AS part, amount AS value, h.valid_from, valid_to, ingest.read_currency(currency) AS currency, vat_included,
       ingest.name_unit(coalesce(h.unit, product.unit)) AS unit, coalesce(h.pack_size, CASE WHEN h.unit IS NULL THEN product.pack_size END) AS pack_size
FROM ingest.price_history h
LEFT JOIN ingest.product_row r ON r.id = :id
LEFT JOIN ingest.recall_product(r, CASE WHEN valid_to IS NULL THEN 'infinity' ELSE h.valid_from + (valid_to - h.valid_from) / 2 END) AS product ON true
WHERE source = :source AND credential = :credential AND h.sku = :sku AND price_type = coalesce(:price_type, price_type)
  AND (valid_to IS NULL OR valid_to > :since)
ORDER BY valid_to DESC, h.valid_from DESC
LIMIT :limit;

-- name: list_stock_states
-- The same for its stock in each warehouse.
SELECT coalesce(warehouse_name, warehouse) AS part, quantity AS value, quantity_text, valid_from, valid_to, ingest.name_unit(coalesce(unit, :unit)) AS unit
FROM ingest.stock_history
WHERE source = :source AND credential = :credential AND sku = :sku AND (valid_to IS NULL OR valid_to > :since)
ORDER BY valid_to DESC, part
LIMIT :limit;
