-- The prices and units that a quote reads.

-- name: list_prices
-- Every purchase price of the competing offers of these matches, with the offer's stock. Void offers come too, to say why.
SELECT o.match_id, o.product_id, o.source, o.credential, o.sku, o.name, o.brand,
       u.price_type, u.price_type = o.price_type AS is_preferred, u.min_quantity, u.order_multiple, u.steps_from,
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
       o.publishes_stock, least(u.confirmed_at, o.stock_confirmed_at) AS confirmed_at, u.as_of, u.standing, u.doubt,
       u.list_amount, u.discount_percent
FROM ingest.offers o
CROSS JOIN LATERAL (SELECT * FROM ingest.unit_prices WHERE product_id = o.product_id OFFSET 0) AS u
WHERE o.match_id = ANY(CAST(:match_ids AS bigint[])) AND (o.is_competing OR o.standing = 'void' AND u.is_configured AND NOT o.is_own)
  AND u.amount > 0 AND u.price_rank < 4 AND u.vat_included IS NOT DISTINCT FROM o.vat_included
ORDER BY o.source, o.credential, o.sku, u.price_type, u.min_quantity NULLS FIRST;

-- name: read_units
-- A buyer's units, read as a supplier's are.
SELECT spelling, measure ->> 0 AS name, CAST(measure ->> 1 AS numeric) AS size
FROM unnest(CAST(:spellings AS text[])) AS spelling, ingest.read_unit(spelling) AS measure
WHERE measure IS NOT NULL;
