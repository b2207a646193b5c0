-- IEK's products now have a unit, a barcode, a pack size and an order multiple. Older rows hold all four in their
-- attributes, so they are filled in here by the connector's rules. Otherwise the next sweep would record a change.

CREATE FUNCTION pg_temp.read_count(value jsonb) RETURNS numeric LANGUAGE sql AS $$
    SELECT CASE WHEN value #>> ARRAY[]::text[] ~ '^[1-9][0-9]{0,8}([.][0-9]{1,6})?$' THEN (value #>> ARRAY[]::text[])::numeric END
$$;

CREATE FUNCTION pg_temp.read_text(value jsonb) RETURNS text LANGUAGE sql AS $$
    SELECT CASE WHEN jsonb_typeof(value) = 'string' OR value::text ~ '^-?[0-9]+$'
                THEN nullif(btrim(value #>> ARRAY[]::text[]), '') END
$$;

CREATE FUNCTION pg_temp.read_packing(attributes jsonb)
RETURNS TABLE (unit text, barcode text, pack_size numeric, order_multiple numeric) LANGUAGE sql AS $$
    SELECT pg_temp.read_text(individual -> 'unit'), pg_temp.read_text(individual -> 'barcode'),
           CASE WHEN quantity > 1 AND mod(multiple, quantity) = 0 THEN NULL ELSE quantity END, multiple
    FROM (SELECT attributes -> 'LogisticParameters' -> 'individual' AS individual) AS logistics,
         pg_temp.read_count(individual -> 'quantity') AS quantity,
         pg_temp.read_count(attributes -> 'order_multiplicity') AS multiple
$$;

-- A sweep keeps a digest of each setting, the connector's name among them.
CREATE TEMPORARY TABLE iek_product ON COMMIT DROP AS
SELECT id FROM ingest.product_row
WHERE partition_id IN (
    SELECT partition_id FROM ingest.sweep
    WHERE sweep_id IN (SELECT max(sweep_id) FROM ingest.sweep GROUP BY partition_id)
      AND settings ->> 'connector' = encode(sha256('"iek"'), 'hex')
);

UPDATE ingest.product_row
SET (unit, barcode, pack_size, order_multiple) = (SELECT * FROM pg_temp.read_packing(attributes)), fingerprint = NULL
WHERE id IN (SELECT id FROM iek_product);

UPDATE ingest.product_version
SET (unit, barcode, pack_size, order_multiple) = (SELECT * FROM pg_temp.read_packing(attributes))
WHERE id IN (SELECT id FROM iek_product);

DROP FUNCTION pg_temp.read_packing, pg_temp.read_text, pg_temp.read_count;

-- As before, but the price of a pack is compared only with those of packs of its size.
CREATE OR REPLACE VIEW ingest.offers AS
WITH keyed AS MATERIALIZED (
    SELECT s.source, s.credential, p.partition_id, p.sku, p.name, p.brand, p.article, p.barcode, p.unit, p.pack_size,
           coalesce(a.brand, b.brand_key) || ':' || ingest.normalize_key(p.article) AS article_key,
           -- One barcode may be written with 12, 13 or 14 digits. A row of one digit is a placeholder.
           CASE WHEN p.barcode ~ '^[0-9]{8,14}$' AND ltrim(p.barcode, left(p.barcode, 1)) <> ''
                THEN lpad(p.barcode, 14, '0') END AS gtin
    FROM ingest.product_row p
    JOIN ingest.partition s USING (partition_id)
    LEFT JOIN (
        SELECT brand, ingest.normalize_key(brand) AS brand_key FROM ingest.product_row GROUP BY brand
    ) AS b USING (brand)
    LEFT JOIN ingest.brand_alias a ON a.alias = b.brand_key
    WHERE p.is_active
),
-- A barcode that one catalog gives to several products identifies none of them.
trusted AS (
    SELECT *, CASE WHEN count(*) OVER (PARTITION BY partition_id, gtin) = 1 THEN gtin END AS barcode_key FROM keyed
),
by_barcode AS (
    SELECT *, CASE WHEN barcode_key IS NULL THEN article_key
                   ELSE coalesce(min(article_key) OVER (PARTITION BY barcode_key), barcode_key) END AS linked_key
    FROM trusted
),
matched AS (
    SELECT *, CASE WHEN article_key IS NULL THEN coalesce(linked_key, source || '/' || sku)
                   ELSE min(linked_key) OVER (PARTITION BY article_key) END AS match_key
    FROM by_barcode
),
-- What the account would pay comes first. Advice on what to resell for counts only if there is nothing else.
ranked AS (
    SELECT *, CASE WHEN price_type ~ '^(personal|partner)' THEN 1
                   WHEN price_type ~ '^(recommended|minimum_retail|retail|tariff)' THEN 3
                   ELSE 2 END AS tier
    FROM ingest.prices
),
payable AS (
    SELECT DISTINCT ON (source, credential, sku, vat_included) *
    FROM (SELECT *, min(tier) OVER (PARTITION BY source, credential, sku) AS best_tier FROM ranked) AS price
    WHERE tier < 3 OR best_tier = 3
    ORDER BY source, credential, sku, vat_included, nullif(amount, 0) IS NULL, tier, amount, price_type
),
on_hand AS (
    SELECT source, credential, sku, min(unit) AS unit, min(confirmed_at) AS confirmed_at,
           CASE WHEN min(unit) IS NOT DISTINCT FROM max(unit) THEN sum(quantity) END AS quantity
    FROM ingest.stock
    GROUP BY source, credential, sku
),
offer AS (
    SELECT m.match_key, m.source, m.credential, m.sku, m.name, m.brand, m.article, m.barcode,
           p.price_type, p.amount, p.currency, p.vat_included, coalesce(p.unit, m.unit) AS unit, p.on_request,
           coalesce(p.pack_size, m.pack_size, 1) AS pack_size, p.confirmed_at AS price_confirmed_at,
           CASE WHEN h.sku IS NULL AND complete.source IS NOT NULL THEN 0 ELSE h.quantity END AS quantity,
           coalesce(h.unit, m.unit) AS stock_unit, coalesce(h.confirmed_at, complete.confirmed_at) AS stock_confirmed_at,
           dense_rank() OVER (PARTITION BY m.match_key ORDER BY m.source) AS source_number
    FROM matched m
    LEFT JOIN payable p USING (source, credential, sku)
    LEFT JOIN on_hand h USING (source, credential, sku)
    -- A product that commerce has seen, and that a complete stock list lacks, has none.
    LEFT JOIN ingest.partition complete
        ON (complete.source, complete.credential) = (m.source, m.credential) AND complete.complete_stock IS NOT NULL AND p.sku IS NOT NULL
),
units AS MATERIALIZED (
    SELECT unit, ingest.normalize_unit(unit) AS unit_key FROM offer GROUP BY unit
)
SELECT match_key, max(source_number) OVER (PARTITION BY match_key) AS suppliers,
       source, credential, sku, name, brand, article, barcode,
       price_type, amount, currency, vat_included, unit, on_request,
       CASE WHEN amount > 0 AND num_nulls(currency, vat_included, unit_key) = 0 AND count(nullif(amount, 0)) OVER comparable > 1
            THEN amount = min(nullif(amount, 0)) OVER comparable END AS is_cheapest,
       quantity, stock_unit, price_confirmed_at, stock_confirmed_at,
       extract(epoch FROM now() - price_confirmed_at)::bigint AS price_age_seconds,
       extract(epoch FROM now() - stock_confirmed_at)::bigint AS stock_age_seconds
FROM offer
LEFT JOIN units USING (unit)
WINDOW comparable AS (PARTITION BY match_key, currency, vat_included, unit_key, pack_size);
