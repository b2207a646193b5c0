-- The views that compare suppliers, and prices over time. They are computed when read, so they are never behind.

CREATE TABLE ingest.brand_alias (
    alias text PRIMARY KEY,
    brand text NOT NULL
);

-- A brand, an article or a unit without letter case, spaces, hyphens, quotes or dots (but for decimal points),
-- and with Cyrillic look-alikes as Latin. It spells out the Cyrillic so as not to depend on the server's locale.
CREATE FUNCTION ingest.normalize_key(text) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT nullif(regexp_replace(
        translate(
            upper($1),
            'абвгдеёжзийклмнопрстуфхцчшщъыьэюяАВЕЁКМНОРСТХ, -_"''«»–—' || chr(160),
            'AБBГДEEЖЗИЙKЛMHOПPCTУФXЦЧШЩЪЫЬЭЮЯABEEKMHOPCTX.'
        ),
        '(?<![0-9])\.|\.(?![0-9])', '', 'g'
    ), '')
$$;

CREATE FUNCTION ingest.normalize_unit(text) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT CASE
        WHEN unit IN ('ШT', 'ШTУKA', 'ШTУK', 'PC', 'PCS', 'PCE', 'PIECE', 'EA') THEN 'piece'
        WHEN unit IN ('M', 'METP', 'MTR', 'METER', 'METRE') THEN 'metre'
        WHEN unit IN ('KГ', 'KИЛOГPAMM', 'KG') THEN 'kilogram'
        WHEN unit IN ('УП', 'УПAK', 'УПAKOBKA', 'PACK') THEN 'pack'
        ELSE unit
    END
    FROM ingest.normalize_key($1) AS unit
$$;

CREATE VIEW ingest.offers AS
WITH keyed AS MATERIALIZED (
    SELECT s.source, s.credential, p.scope_id, p.sku, p.name, p.brand, p.article, p.barcode, p.unit,
           coalesce(a.brand, b.brand_key) || ':' || ingest.normalize_key(p.article) AS article_key,
           -- One barcode may be written with 12, 13 or 14 digits. A row of one digit is a placeholder.
           CASE WHEN p.barcode ~ '^[0-9]{8,14}$' AND ltrim(p.barcode, left(p.barcode, 1)) <> ''
                THEN lpad(p.barcode, 14, '0') END AS gtin
    FROM ingest.product_row p
    JOIN ingest.scope s USING (scope_id)
    LEFT JOIN (
        SELECT brand, ingest.normalize_key(brand) AS brand_key FROM ingest.product_row GROUP BY brand
    ) AS b USING (brand)
    LEFT JOIN ingest.brand_alias a ON a.alias = b.brand_key
    WHERE p.is_active
),
-- A barcode that one catalog gives to several products identifies none of them.
trusted AS (
    SELECT *, CASE WHEN count(*) OVER (PARTITION BY scope_id, gtin) = 1 THEN gtin END AS barcode_key FROM keyed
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
           p.confirmed_at AS price_confirmed_at,
           CASE WHEN h.sku IS NULL AND complete.source IS NOT NULL THEN 0 ELSE h.quantity END AS quantity,
           coalesce(h.unit, m.unit) AS stock_unit, coalesce(h.confirmed_at, complete.confirmed_at) AS stock_confirmed_at,
           dense_rank() OVER (PARTITION BY m.match_key ORDER BY m.source) AS source_number
    FROM matched m
    LEFT JOIN payable p USING (source, credential, sku)
    LEFT JOIN on_hand h USING (source, credential, sku)
    -- A product that commerce has seen, and that a complete stock list lacks, has none.
    LEFT JOIN ingest.scope complete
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
WINDOW comparable AS (PARTITION BY match_key, currency, vat_included, unit_key);

CREATE INDEX price_versions_by_end ON ingest.price_version (valid_to);

CREATE VIEW ingest.price_changes AS
SELECT s.source, s.credential, r.sku, p.name, r.price_type,
       old.amount AS old_amount, new.amount AS new_amount, old.currency AS old_currency, new.currency,
       CASE WHEN old.currency IS NOT DISTINCT FROM new.currency
            THEN round((new.amount / nullif(old.amount, 0) - 1) * 100, 2) END AS change_percent,
       new.on_request, old.valid_to AS changed_at
FROM ingest.price_version old
JOIN ingest.price_row r USING (id)
JOIN ingest.scope s USING (scope_id)
CROSS JOIN LATERAL (
    SELECT amount, currency, on_request FROM ingest.price_version WHERE (id, valid_from) = (old.id, old.valid_to)
    UNION ALL
    SELECT r.amount, r.currency, r.on_request WHERE r.changed_at = old.valid_to
) AS new
LEFT JOIN ingest.scope c ON (c.source, c.kind, c.credential) = (s.source, 'catalog', s.credential)
LEFT JOIN ingest.product_row p ON (p.scope_id, p.sku) = (c.scope_id, r.sku)
WHERE (old.amount, old.currency) IS DISTINCT FROM (new.amount, new.currency);

COMMENT ON VIEW ingest.offers IS 'One row per active product and VAT basis, matched across suppliers, with its price and stock.';
COMMENT ON VIEW ingest.price_changes IS 'One row per move of a price''s amount or currency.';

-- A column that the earlier views have keeps its comment.
DO $$
DECLARE
    described record;
BEGIN
    FOR described IN
        SELECT c.table_name, c.column_name, coalesce(m.meaning, (
            SELECT col_description(attrelid, attnum) FROM pg_attribute
            WHERE attrelid IN ('ingest.products'::regclass, 'ingest.prices'::regclass) AND attname = c.column_name
            LIMIT 1
        )) AS meaning
        FROM information_schema.columns c
        LEFT JOIN (VALUES
            ('match_key', 'The same in every offer of one maker''s article. It may change as catalogs do.'),
            ('suppliers', 'How many sources offer this article.'),
            ('is_cheapest', 'Among the offers with the same currency, unit and VAT basis; null if there is no other.'),
            ('quantity', 'The known quantities of all warehouses, added up; null if none is known or their units differ.'),
            ('stock_unit', 'The unit of that quantity.'),
            ('price_confirmed_at', 'The supplier still gave this price at this time or later.'),
            ('stock_confirmed_at', 'The supplier still gave this stock at this time or later.'),
            ('price_age_seconds', 'The time since price_confirmed_at.'),
            ('stock_age_seconds', 'The time since stock_confirmed_at.'),
            ('old_amount', 'The price before; null if there was no number.'),
            ('new_amount', 'The price after; null if there is no number.'),
            ('old_currency', 'The currency before.'),
            ('change_percent', 'The move, from the old price; null if either is null or the currency changed.'),
            ('changed_at', 'When the new price was stored.')
        ) AS m (column_name, meaning) USING (column_name)
        WHERE c.table_schema = 'ingest' AND c.table_name IN ('offers', 'price_changes')
    LOOP
        EXECUTE format('COMMENT ON COLUMN ingest.%I.%I IS %L', described.table_name, described.column_name, described.meaning);
    END LOOP;
END
$$;
