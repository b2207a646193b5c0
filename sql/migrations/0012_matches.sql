-- Matches are stored, and prices are compared by the base unit. Prices and stock are still read live.

-- The config's `offers` block, for the views to read.
CREATE TABLE ingest.offer_terms (
    is_only_row boolean PRIMARY KEY DEFAULT true CHECK (is_only_row),
    currency text,
    exchange_rates jsonb NOT NULL DEFAULT '{}',
    vat_rate numeric,
    vat_rates_by_source jsonb NOT NULL DEFAULT '{}',
    -- The partitions that the config no longer has.
    departed_partitions integer[] NOT NULL DEFAULT '{}',
    -- The brand_aliases, same and different by which the stored matches were made.
    rules jsonb NOT NULL
);
INSERT INTO ingest.offer_terms (rules)
SELECT jsonb_build_object('brand_aliases', coalesce(jsonb_object_agg(alias, brand), '{}')) FROM ingest.brand_alias;
ANALYZE ingest.offer_terms;

CREATE SEQUENCE ingest.match_id;

-- One row per active product, with the values by which it was matched. Only ingestion_assets.offers.matching writes it.
CREATE TABLE ingest.product_match (
    id bigint PRIMARY KEY,
    match_id bigint NOT NULL DEFAULT nextval('ingest.match_id'),
    -- When it got these values. Of the parts of a match that splits, the one unchanged for longest keeps the id.
    identified_at timestamptz NOT NULL DEFAULT now(),
    partition_id integer NOT NULL,
    sku text NOT NULL,
    brand text,
    article text,
    barcode text,
    -- Products can affect each other's match only through one of these keys, or through `same`.
    article_key text COLLATE "C",
    barcode_key text COLLATE "C",
    reason text,
    -- Why it was not matched with each of these products, by id.
    near_misses jsonb
);
CREATE INDEX product_match_by_match ON ingest.product_match (match_id);
CREATE INDEX product_match_by_article_key ON ingest.product_match (article_key) WHERE article_key IS NOT NULL;
CREATE INDEX product_match_by_barcode_key ON ingest.product_match (barcode_key) WHERE barcode_key IS NOT NULL;
-- A B-tree would refuse a very long article.
CREATE INDEX product_match_by_article ON ingest.product_match USING spgist (article) WHERE article IS NOT NULL;

-- What product_match has yet to take in. It commits with the products, so no kill can lose it.
CREATE TABLE ingest.match_backlog (
    -- Products from this id up may be new.
    first_id bigint,
    changed_ids bigint[],
    CHECK (num_nulls(first_id, changed_ids) = 1)
);
-- No product has the id 0, so this row also says that an upgrade has yet to be finished.
INSERT INTO ingest.match_backlog (first_id) SELECT 0 WHERE EXISTS (SELECT FROM ingest.product_row);

-- It runs before the statement and sees none of its rows, so a load pays nothing for each.
CREATE FUNCTION ingest.note_new_products() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO ingest.match_backlog (first_id) VALUES (nextval('ingest.row_id'));
    RETURN NULL;
END
$$;

CREATE FUNCTION ingest.note_changed_products() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    -- EXCEPT has no nested-loop plan, so a plan that was made for one row is good for a million.
    INSERT INTO ingest.match_backlog (changed_ids)
    SELECT array_agg(id)
    FROM (
        SELECT id, brand, article, barcode, is_active FROM old_rows
        EXCEPT
        SELECT id, brand, article, barcode, is_active FROM new_rows
    ) AS changed
    HAVING count(*) > 0;
    RETURN NULL;
END
$$;

CREATE FUNCTION ingest.note_deleted_products() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO ingest.match_backlog (changed_ids) SELECT array_agg(id) FROM old_rows HAVING count(*) > 0;
    RETURN NULL;
END
$$;

CREATE TRIGGER note_new_products BEFORE INSERT ON ingest.product_row
FOR EACH STATEMENT EXECUTE FUNCTION ingest.note_new_products();
CREATE TRIGGER note_changed_products AFTER UPDATE ON ingest.product_row REFERENCING OLD TABLE AS old_rows NEW TABLE AS new_rows
FOR EACH STATEMENT EXECUTE FUNCTION ingest.note_changed_products();
CREATE TRIGGER note_deleted_products AFTER DELETE ON ingest.product_row REFERENCING OLD TABLE AS old_rows
FOR EACH STATEMENT EXECUTE FUNCTION ingest.note_deleted_products();


-- The same for every spelling of an article, and for some others: no case, punctuation or leading zeros.
-- Cyrillic letters that look like Latin ones count as those. They are spelt out, so no locale is needed.
CREATE FUNCTION ingest.make_article_key(text) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT nullif(left(ltrim(
        CASE WHEN octet_length($1) = length($1) THEN translate(upper($1 COLLATE "C"), E'- ._/,"''\t\n\r', '')
             ELSE translate(
                 upper($1 COLLATE "C"),
                 E'абвгдеёжзийклмнопрстуфхцчшщъыьэюяАВЕЁКМНОРСТХ×- ._/,"''\t\n\r«»\u00A0\u2010\u2011\u2013\u2014\u2212',
                 'AБBГДEEЖЗИЙKЛMHOПPCTУФXЦЧШЩЪЫЬЭЮЯABEEKMHOPCTXX'
             ) END, '0'), 200), '')
$$;

-- One barcode may be written with 12, 13 or 14 digits. A row of one digit is a placeholder.
CREATE FUNCTION ingest.make_barcode_key(text) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT CASE WHEN octet_length($1) BETWEEN 8 AND 14 AND ltrim($1, '0123456789') = '' AND ltrim($1, left($1, 1)) <> ''
                THEN lpad($1, 14, '0') END
$$;

-- The functions that read tables do so as their owner, like the view that calls them.
CREATE FUNCTION ingest.list_unmatched_products(at_most bigint) RETURNS SETOF bigint
LANGUAGE sql STABLE PARALLEL SAFE ROWS 100 SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off AS $$
    (SELECT DISTINCT unnest(changed_ids) FROM ingest.match_backlog LIMIT at_most)
    UNION
    (
        SELECT id FROM ingest.product_row p
        WHERE id BETWEEN (SELECT min(first_id) FROM ingest.match_backlog) AND (SELECT max(id) FROM ingest.product_row)
          AND is_active AND NOT EXISTS (SELECT FROM ingest.product_match m WHERE m.id = p.id OFFSET 0)
        LIMIT at_most
    )
$$;

-- The matches that taking in the backlog might change: all that can be reached through shared keys from the old and
-- new values of its products, or from a product that `same` names.
CREATE FUNCTION ingest.list_unsettled_matches() RETURNS SETOF bigint
LANGUAGE sql STABLE PARALLEL SAFE ROWS 100 SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off AS $$
    WITH RECURSIVE unmatched AS (
        SELECT ARRAY(SELECT ingest.list_unmatched_products(NULL)) AS ids
    ),
    named AS (
        SELECT p.id
        FROM ingest.offer_terms, jsonb_array_elements_text(jsonb_path_query_array(rules, '$.same[*][*]')) AS entry
        JOIN ingest.partition c ON c.source = split_part(entry, '/', 1)
        JOIN ingest.product_row p ON (p.partition_id, p.sku) = (c.partition_id, substr(entry, length(c.source) + 2))
    ),
    origin AS (
        SELECT article_key, barcode_key FROM ingest.product_match
        WHERE id = ANY((SELECT ids FROM unmatched) || ARRAY(SELECT id FROM named))
        UNION ALL
        SELECT coalesce(ingest.make_article_key(article), '/' || sku), ingest.make_barcode_key(barcode)
        FROM ingest.product_row
        WHERE id = ANY(CAST((SELECT ids FROM unmatched) AS bigint[]))
    ),
    reached (article_key, barcode_key, match_id) AS (
        SELECT one.* FROM origin, LATERAL (VALUES (article_key, NULL, NULL::bigint), (NULL, barcode_key, NULL)) AS one
        UNION
        SELECT one.*
        FROM reached,
             LATERAL (
                 SELECT article_key, barcode_key, match_id FROM ingest.product_match WHERE article_key = reached.article_key
                 UNION ALL
                 SELECT article_key, barcode_key, match_id FROM ingest.product_match WHERE barcode_key = reached.barcode_key
                 OFFSET 0
             ) AS m,
             LATERAL (VALUES (m.article_key, NULL, NULL), (NULL, m.barcode_key, NULL), (NULL, NULL, m.match_id)) AS one
    )
    SELECT match_id FROM reached WHERE match_id IS NOT NULL
$$;


CREATE OR REPLACE FUNCTION ingest.normalize_unit(text) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT nullif(ltrim(translate(
        lower($1 COLLATE "C"), E'АБВГДЕЁЖЗИЙКЛМНОПРСТУФХЦЧШЩЪЫЬЭЮЯ²³. \u00A0', 'абвгдеёжзийклмнопрстуфхцчшщъыьэюя23'
    ), '0'), '')
$$;

-- A unit's base unit and how many of those it holds, by its name, its OKEI code or its UN/ECE code.
-- A pack, like any unit that is not listed, holds an unknown number.
CREATE FUNCTION ingest.read_unit(text) RETURNS jsonb
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $$
DECLARE
    spelling text;
BEGIN
    IF $1 = 'шт' THEN  -- Most goods are sold so, and this is called for every price.
        RETURN '["piece", 1]';
    END IF;
    spelling := ingest.normalize_unit($1);
    RETURN CASE
        WHEN spelling IN ('шт', 'штука', 'штук', 'штуки', 'ед', 'единица', '796', '642', 'pc', 'pcs', 'pce', 'piece', 'pieces',
                          'ea', 'each', 'c62', 'h87', 'nar', 'nmb', 'st', 'stk', 'stück') THEN '["piece", 1]'
        WHEN spelling IN ('м', 'метр', 'метры', 'метров', 'пм', 'мп', 'м/п', 'п/м', 'погм', 'мпог', 'погонныйметр', '6', '18',
                          'm', 'mtr', 'lm', 'meter', 'metre', 'meters', 'metres') THEN '["metre", 1]'
        WHEN spelling IN ('уп', 'упак', 'упаковка', '778', 'pack', 'package', 'pk', 'pa', 'xpk', 'nmp') THEN '["pack", null]'
        WHEN spelling IN ('100шт', '100штук', '797', '100pcs', 'cen') THEN '["piece", 100]'
        WHEN spelling IN ('1000шт', '1000штук', 'тысшт', 'тысячаштук', '798', '1000pcs', 't3') THEN '["piece", 1000]'
        WHEN spelling IN ('мм', 'миллиметр', '3', 'mm', 'mmt') THEN '["metre", 0.001]'
        WHEN spelling IN ('см', 'сантиметр', '4', 'cm', 'cmt') THEN '["metre", 0.01]'
        WHEN spelling IN ('100м', '100m') THEN '["metre", 100]'
        WHEN spelling IN ('км', 'километр', '1000м', 'тысм', '8', '19', 'km', 'kmt', '1000m', 'kilometer', 'kilometre') THEN '["metre", 1000]'
        WHEN spelling IN ('г', 'гр', 'грамм', '163', 'g', 'grm', 'gram') THEN '["kilogram", 0.001]'
        WHEN spelling IN ('кг', 'килограмм', '166', 'kg', 'kgm', 'kilogram') THEN '["kilogram", 1]'
        WHEN spelling IN ('т', 'тн', 'тонна', '168', 't', 'tne', 'tonne') THEN '["kilogram", 1000]'
        WHEN spelling IN ('мл', 'миллилитр', '111', 'ml', 'mlt') THEN '["litre", 0.001]'
        WHEN spelling IN ('л', 'литр', '112', 'l', 'ltr', 'liter', 'litre') THEN '["litre", 1]'
        WHEN spelling IN ('м2', 'квм', 'квадратныйметр', '55', 'm2', 'mtk', 'sqm') THEN '["square metre", 1]'
        WHEN spelling IN ('м3', 'кубм', 'кубическийметр', '113', 'm3', 'mtq') THEN '["cubic metre", 1]'
        WHEN spelling IN ('пар', 'пара', '715', 'pair', 'pr', 'npr') THEN '["pair", 1]'
        WHEN spelling IN ('компл', 'комп', 'комплект', 'к-т', 'кмп', 'набор', '839', '704', 'set', 'kit') THEN '["set", 1]'
        WHEN spelling IS NOT NULL THEN jsonb_build_array(spelling, NULL)
    END;
END
$$;

-- What one unit of a price or of stock holds, like read_unit; null if that is unknown.
-- The product's pack size is of the product's unit, so it says nothing about any other.
CREATE FUNCTION ingest.measure_unit(unit text, pack_size numeric, product_unit text, product_pack_size numeric) RETURNS jsonb
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
DECLARE
    own jsonb := ingest.read_unit(coalesce(unit, product_unit));
    usual jsonb := CASE WHEN unit <> product_unit THEN ingest.read_unit(product_unit) ELSE own END;
    size numeric := coalesce(pack_size, CASE WHEN own IS NOT DISTINCT FROM usual THEN product_pack_size END);
BEGIN
    IF own ->> 1 IS NOT NULL THEN
        RETURN CASE WHEN size IS NULL OR size IN (1, (own -> 1)::numeric) THEN own
                    WHEN own -> 1 = '1' THEN jsonb_build_array(own -> 0, size) END;
    END IF;
    -- A pack holds the product's own unit, or else pieces. A box of packs holds nobody knows what.
    RETURN CASE WHEN size IS NULL THEN NULL
                WHEN usual -> 1 = '1' THEN jsonb_build_array(usual -> 0, size)
                WHEN own IS NOT DISTINCT FROM usual THEN jsonb_build_array('piece', size) END;
END
$$;

CREATE FUNCTION ingest.read_currency(text) RETURNS text
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $$
DECLARE
    spelling text;
BEGIN
    IF $1 IN ('RUB', 'EUR', 'USD') THEN
        RETURN $1;
    END IF;
    spelling := ingest.normalize_unit($1);
    RETURN CASE
        WHEN spelling IN ('rur', 'руб', 'рубль', 'рубли', 'рублей', 'р', '₽', '643', '810') THEN 'RUB'
        WHEN spelling IN ('евро', 'euro', '€', '978') THEN 'EUR'
        WHEN spelling IN ('долл', 'доллар', 'долларсша', 'us$', '$', '840') THEN 'USD'
        WHEN spelling IN ('юань', 'rmb', '156') THEN 'CNY'
        WHEN spelling IN ('грн', '₴', '980') THEN 'UAH'
        WHEN spelling IN ('тг', 'тенге', '₸', '398') THEN 'KZT'
        WHEN spelling IN ('белруб', '933') THEN 'BYN'
        ELSE upper(spelling COLLATE "C")
    END;
END
$$;

CREATE FUNCTION ingest.rank_price_type(text) RETURNS integer
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $$
DECLARE
    spelling text;
BEGIN
    IF $1 = 'base' THEN
        RETURN 2;
    ELSIF $1 ^@ 'personal' OR $1 ^@ 'partner' THEN
        RETURN 1;
    END IF;
    spelling := ingest.normalize_unit($1);
    RETURN CASE
        WHEN spelling ~ '^(personal|partner|net_customer|персональн|индивидуальн)' THEN 1
        WHEN spelling ~ '^(minimum_retail|(nrp|rrp|srp|msrp|uvp|rrc|mrc|old)($|[^a-z]|price)|price_?old|стар(ая|ые))|recommended|рекоменд|[рм]рц|миним.*розн' THEN 4
        WHEN spelling ~ 'retail|tariff|розн|роздр|тариф' THEN 3
        ELSE 2
    END;
END
$$;

-- What the words in place of a quantity promise: `>100`, `от 100`, `100+` and `100-500` are all at least 100.
CREATE FUNCTION ingest.read_least_quantity(text) RETURNS numeric
LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE AS $$
    SELECT CASE WHEN found[2] IS NULL OR found[1]::numeric < found[2]::numeric THEN found[1]::numeric END
    FROM regexp_replace(ingest.normalize_unit(regexp_replace($1, '\.(?=[0-9.])', ',', 'g')), '(шт|штук|pcs|м|m)$', '') AS words,
         coalesce(
             regexp_match(words, '^(?:>=?|≥|от|более|больше|свыше|over|morethan)([0-9]{1,15})$'),
             regexp_match(words, '^([0-9]{1,15})(?:\+|иболее|(?:-|–|,,+)([1-9][0-9]{0,14}))$')
         ) AS found
$$;

CREATE FUNCTION ingest.read_availability(text) RETURNS boolean
LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE AS $$
    SELECT CASE
        WHEN ingest.read_least_quantity($1) > 0 THEN true
        WHEN ingest.normalize_unit($1) ~ '^(in_?stock|available|limited_availability|yes|true|many|да|есть|(есть)?вналичии|наскладе|много|мало|достаточно|\++)$' THEN true
        WHEN ingest.normalize_unit($1) ~ '^(out_?of_?stock|unavailable|sold_?out|pre_?order|back_?order|no|false|нет|нетвналичии|нетнаскладе|отсутствует|подзаказ|ожидается)$' THEN false
    END
$$;


-- OFFSET 0 makes a value be worked out once, and not in every place that uses it.
CREATE VIEW ingest.unit_prices AS
SELECT p.id AS product_id, c.source, c.credential, p.sku, r.price_type, r.min_quantity, r.amount, r.currency,
       r.vat_included, coalesce(r.unit, p.unit) AS unit, r.on_request,
       coalesce(r.last_confirmed_at, greatest(r.changed_at, s.confirmed_at)) AS confirmed_at,
       coalesce(r.order_multiple, p.order_multiple) AS order_multiple,
       rate.base_units, known.measure ->> 0 AS base_unit,
       CASE WHEN num_nulls(rate.vat, rate.exchange) = 0 THEN lowest.price END AS unit_price,
       coalesce(t.currency, known.currency) AS unit_currency,
       lowest.price AS least_unit_price,
       CASE WHEN rate.exchange IS NULL OR t.currency IS NULL THEN known.currency ELSE t.currency END AS least_currency,
       rate.vat IS NOT NULL AS is_vat_counted, known.price_rank,
       CASE WHEN coalesce(r.amount, 0) = 0 THEN 'it has no price'
            WHEN known.measure IS NULL AND coalesce(r.unit, p.unit) IS NULL THEN 'its price has no unit'
            WHEN known.measure IS NULL THEN format('it is not known how much one "%s" holds (pack_size)', coalesce(r.unit, p.unit))
            WHEN known.currency IS NULL THEN 'its price has no currency'
            WHEN known.price_rank = 4 THEN format('"%s" is no purchase price', r.price_type)
            WHEN rate.vat IS NULL AND r.vat_included IS NULL THEN 'it is not known whether its price includes VAT'
            WHEN rate.vat IS NULL THEN 'its price is without VAT, and no vat_rate is given'
            WHEN rate.exchange IS NULL THEN format('no exchange rate is given for %s', known.currency) END AS caveat,
       NOT ARRAY[c.partition_id, s.partition_id] && t.departed_partitions AS is_configured,
       r.min_quantity IS NULL OR NOT EXISTS (
           SELECT FROM ingest.price_row smaller
           WHERE (smaller.partition_id, smaller.sku, smaller.price_type) = (r.partition_id, r.sku, r.price_type)
             AND smaller.is_active AND coalesce(smaller.min_quantity, -1) < r.min_quantity
           OFFSET 0
       ) AS is_first_break
FROM ingest.product_row p
JOIN ingest.partition c USING (partition_id)
JOIN ingest.partition s ON (s.source, s.kind, s.credential) = (c.source, 'commerce', c.credential)
CROSS JOIN LATERAL (
    SELECT partition_id, sku, price_type, min_quantity, amount, currency, vat_included, unit, on_request, vat_rate,
           pack_size, order_multiple, changed_at, last_confirmed_at
    FROM ingest.price_row
    WHERE (partition_id, sku) = (s.partition_id, p.sku) AND is_active
    OFFSET 0
) AS r
CROSS JOIN (SELECT * FROM ingest.offer_terms LIMIT 1) AS t
CROSS JOIN LATERAL (
    SELECT ingest.measure_unit(r.unit, r.pack_size, p.unit, p.pack_size) AS measure,
           ingest.read_currency(r.currency) AS currency, ingest.rank_price_type(r.price_type) AS price_rank,
           coalesce(r.vat_rate, (t.vat_rates_by_source ->> c.source)::numeric, t.vat_rate) AS vat_rate
    OFFSET 0
) AS known
CROSS JOIN LATERAL (
    SELECT (known.measure -> 1)::numeric AS base_units,
           CASE WHEN r.vat_included OR known.vat_rate = 0 THEN 1 WHEN NOT r.vat_included THEN 1 + known.vat_rate * 0.01 END AS vat,
           CASE WHEN known.currency = coalesce(t.currency, known.currency) THEN 1
                ELSE (t.exchange_rates ->> known.currency)::numeric END AS exchange
) AS rate
CROSS JOIN LATERAL (
    SELECT trim_scale(round(nullif(r.amount, 0) * coalesce(rate.vat, 1) * coalesce(rate.exchange, 1) / rate.base_units, 12)) AS price
) AS lowest
WHERE p.is_active;

-- Each product looks up its own match, so a WHERE on a product's columns reads only the matches that it needs.
CREATE OR REPLACE VIEW ingest.offers AS
SELECT coalesce(m.match_id::text, c.source || '/' || p.sku) AS match_key,
       (SELECT count(DISTINCT source) FROM unnest(o.sources) AS source) AS suppliers,
       c.source, c.credential, p.sku, p.name, m.brand, m.article, m.barcode,
       o.price_type, o.amount, o.currency, o.vat_included, coalesce(o.unit, p.unit) AS unit, o.on_request,
       CASE WHEN verdict.obstacle IS NULL THEN o.least_unit_price = o.best_price END AS is_cheapest,
       h.quantity, coalesce(h.unit, p.unit) AS stock_unit,
       o.confirmed_at AS price_confirmed_at, h.confirmed_at AS stock_confirmed_at,
       extract(epoch FROM now() - o.confirmed_at)::bigint AS price_age_seconds,
       extract(epoch FROM now() - h.confirmed_at)::bigint AS stock_age_seconds,
       m.match_id, m.reason AS match_reason, o.unit_price, o.base_unit, verdict.obstacle AS not_compared,
       h.in_stock, h.quantity_min, o.unit_currency, o.is_competing,
       h.quantity_min * coalesce(
           (SELECT (measure -> 1)::numeric FROM ingest.measure_unit(h.unit, NULL, p.unit, p.pack_size) AS measure WHERE measure ->> 0 = o.base_unit),
           CASE WHEN ingest.read_unit(coalesce(h.unit, p.unit, o.unit)) IS NOT DISTINCT FROM ingest.read_unit(o.unit) THEN o.base_units END
       ) AS base_quantity_min,
       m.id AS product_id
FROM (
    SELECT id, match_id, NULL::bigint AS unmatched_id, reason, brand, article, barcode
    FROM ingest.product_match
    WHERE id NOT IN (SELECT unnest(changed_ids) FROM ingest.match_backlog)
    UNION ALL
    SELECT id, NULL, id, NULL, brand, article, barcode
    FROM ingest.product_row
    WHERE EXISTS (SELECT FROM ingest.match_backlog) AND is_active AND id = ANY(ARRAY(SELECT ingest.list_unmatched_products(NULL)))
) AS m
JOIN ingest.product_row p USING (id)
JOIN ingest.partition c USING (partition_id)
JOIN LATERAL (
    WITH ranked AS (
        -- What the account would pay comes first. Retail prices, and then advice, count only if there is nothing else.
        SELECT member.id, u.*, greatest(u.price_rank, 2) = min(greatest(u.price_rank, 2)) OVER preferred AS is_shown,
               row_number() OVER preferred = 1 AS is_preferred,
               array_position(array_agg(u.vat_included) OVER preferred, u.vat_included) = row_number() OVER preferred AS leads_basis,
               member.source AS member_source,
               coalesce(u.is_configured, member.partition_id <> ALL(CAST((SELECT departed_partitions FROM ingest.offer_terms) AS integer[]))) AS is_listed
        FROM (
            SELECT id, partition_id FROM ingest.product_match WHERE match_id = m.match_id
            UNION ALL
            SELECT id, partition_id FROM ingest.product_row WHERE id = m.unmatched_id AND m.unmatched_id IS NOT NULL
        ) AS listed
        CROSS JOIN LATERAL (SELECT listed.*, source FROM ingest.partition WHERE partition_id = listed.partition_id OFFSET 0) AS member
        LEFT JOIN LATERAL (SELECT * FROM ingest.unit_prices WHERE product_id = member.id AND is_first_break OFFSET 0) AS u ON true
        WINDOW preferred AS (
            PARTITION BY member.id
            -- A supplier's own figure with VAT is better than ours. A type with a slash is for another market.
            ORDER BY greatest(u.price_rank, 2), nullif(u.amount, 0) IS NULL, u.price_rank, strpos(u.price_type, '/') > 0,
                     NOT (u.price_type LIKE '%\_with\_vat' OR u.price_type = 'gros_list'), u.least_unit_price, u.amount, u.price_type
            ROWS UNBOUNDED PRECEDING
        )
    ),
    shown AS (
        SELECT *, (is_preferred AND is_configured AND amount > 0) IS TRUE AS is_competing,
               least_unit_price IS NOT NULL AND least_currency IS NOT NULL AS is_measured
        FROM ranked
        WHERE is_shown AND leads_basis
    ),
    -- A rate is not needed where it would apply to every rival alike.
    weighed AS (
        SELECT *, price_rank < 4 AND (is_vat_counted OR bool_and(vat_included IS FALSE AND NOT is_vat_counted) FILTER (WHERE is_competing) OVER ()) AS is_exact,
               member_source || '/' || sku || ': ' || caveat AS named_caveat
        FROM shown
    )
    SELECT *, array_agg(member_source) FILTER (WHERE is_listed) OVER () AS sources,
           count(*) FILTER (WHERE is_competing) OVER () AS rivals,
           min(named_caveat) FILTER (WHERE is_competing AND NOT is_measured) OVER () AS unmeasured_rival,
           array_agg(base_unit) FILTER (WHERE is_competing) OVER () AS base_units_named,
           array_agg(least_currency) FILTER (WHERE is_competing) OVER () AS currencies,
           min(least_unit_price) FILTER (WHERE is_competing AND is_exact) OVER () AS best_price,
           min(least_unit_price) FILTER (WHERE is_competing AND NOT is_exact) OVER () AS least_doubtful_price,
           first_value(named_caveat) OVER (ORDER BY is_competing AND NOT is_exact DESC, least_unit_price, named_caveat) AS doubtful_rival
    FROM weighed
) AS o ON o.id = m.id
CROSS JOIN LATERAL (
    SELECT CASE
        WHEN NOT o.is_listed THEN 'Its source or credential has left the config.'
        WHEN coalesce(o.amount, 0) = 0 THEN 'It has no price.'
        WHEN NOT o.is_competing THEN 'Another price of this product is compared.'
        -- Past this many, finding the matches that the backlog may change would take too long.
        WHEN m.match_id IS NULL OR (SELECT EXISTS (SELECT FROM ingest.match_backlog)) AND (
                 (SELECT count(*) >= 10000 FROM ingest.list_unmatched_products(10000))
                 OR m.match_id IN (SELECT ingest.list_unsettled_matches())
             ) THEN 'Products have changed since they were matched. They are matched again when a sweep ends.'
        WHEN o.rivals = 1 THEN 'No other offer has a price.'
        WHEN o.unmeasured_rival IS NOT NULL THEN o.unmeasured_rival || '.'
        WHEN o.base_unit <> ANY(o.base_units_named)
            THEN format('The offers are in different units: %s.', (SELECT string_agg(DISTINCT name, ', ') FROM unnest(o.base_units_named) AS name))
        WHEN o.least_currency <> ANY(o.currencies)
            THEN format('No exchange rate is given between the currencies: %s.', (SELECT string_agg(DISTINCT name, ', ') FROM unnest(o.currencies) AS name))
        WHEN NOT o.is_exact THEN o.named_caveat || '.'
        WHEN o.least_doubtful_price < o.best_price THEN o.doubtful_rival || '.'
    END AS obstacle
) AS verdict
LEFT JOIN ingest.partition s ON (s.source, s.kind, s.credential) = (c.source, 'commerce', c.credential)
LEFT JOIN LATERAL (
    -- A product that commerce has seen, and that a complete stock list lacks, has none.
    SELECT min(unit) AS unit,
           CASE WHEN count(*) > 0 THEN min(coalesce(last_confirmed_at, greatest(changed_at, s.confirmed_at)))
                WHEN s.complete_stock IS NOT NULL AND o.price_type IS NOT NULL THEN s.confirmed_at END AS confirmed_at,
           CASE WHEN count(*) = 0 AND s.complete_stock IS NOT NULL AND o.price_type IS NOT NULL THEN 0
                WHEN min(unit) IS NOT DISTINCT FROM max(unit) THEN sum(quantity) END AS quantity,
           CASE WHEN count(*) = 0 AND s.complete_stock IS NOT NULL AND o.price_type IS NOT NULL THEN 0
                WHEN min(unit) IS DISTINCT FROM max(unit) THEN NULL
                WHEN sum(least_quantity) > 0 OR bool_and(least_quantity IS NOT NULL) THEN sum(least_quantity) END AS quantity_min,
           CASE WHEN count(*) = 0 AND s.complete_stock IS NOT NULL AND o.price_type IS NOT NULL THEN false
                WHEN bool_or(is_available) THEN true
                WHEN bool_and(is_available IS FALSE) THEN false END AS in_stock
    FROM ingest.stock_row,
         LATERAL (
             SELECT CASE WHEN quantity IS NULL THEN ingest.read_least_quantity(quantity_text) ELSE greatest(quantity, 0) END AS least_quantity,
                    coalesce(quantity > 0, ingest.read_availability(quantity_text)) AS is_available
         ) AS reading
    WHERE (partition_id, sku) = (s.partition_id, p.sku) AND is_active
) AS h ON true;

DROP TABLE ingest.brand_alias;

CREATE VIEW ingest.match_suggestions AS
SELECT c.source, m.sku, p.name, m.brand, m.article, m.barcode, m.match_id,
       other_c.source AS other_source, other.sku AS other_sku, other_p.name AS other_name, other.brand AS other_brand,
       other.article AS other_article, other.barcode AS other_barcode, other.match_id AS other_match_id,
       miss.value AS reason
FROM ingest.product_match m
CROSS JOIN jsonb_each_text(m.near_misses) AS miss
JOIN ingest.product_match other ON other.id = miss.key::bigint
JOIN ingest.product_row p ON p.id = m.id
JOIN ingest.product_row other_p ON other_p.id = other.id
JOIN ingest.partition c ON c.partition_id = m.partition_id
JOIN ingest.partition other_c ON other_c.partition_id = other.partition_id
WHERE m.near_misses IS NOT NULL AND p.is_active AND other_p.is_active
  AND NOT EXISTS (SELECT FROM ingest.offer_terms WHERE departed_partitions && ARRAY[m.partition_id, other.partition_id]);

COMMENT ON VIEW ingest.unit_prices IS 'One row per active product, price type and quantity break, with the price of one base unit.';
COMMENT ON VIEW ingest.match_suggestions IS 'One row per pair of products that nearly match. Settle it with offers.same or offers.different.';
COMMENT ON COLUMN ingest.offers.match_key IS 'match_id as text, or source/sku for a product that is yet to be matched.';
COMMENT ON COLUMN ingest.offers.suppliers IS 'How many of the config''s sources offer this article.';
COMMENT ON COLUMN ingest.offers.is_cheapest IS
    'Whether no offer of the match costs less for a base unit, whatever its stock; null if not_compared gives a reason.';
COMMENT ON COLUMN ingest.match_suggestions.reason IS 'What the two have in common, and why that is not enough.';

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
        ), format('The other product''s %s.', substr(c.column_name, length('other_') + 1))) AS meaning
        FROM information_schema.columns c
        LEFT JOIN (VALUES
            ('match_id', 'The same in every offer of one article, from sweep to sweep; null until the product is matched.'),
            ('match_reason', 'What joins the products of the match; null if this one is alone.'),
            ('unit_price', 'The price of one base_unit in unit_currency, with VAT; null if a unit or a rate is unknown.'),
            ('base_unit', 'What unit_price is for, such as piece, metre or kilogram; null if unknown.'),
            ('base_units', 'How many of base_unit one priced unit holds; null if unknown.'),
            ('unit_currency', 'offers.currency in the config, or without it the price''s own.'),
            ('not_compared', 'Why is_cheapest is null.'),
            ('in_stock', 'Whether any warehouse has some, by a number or by words; null if unknown.'),
            ('quantity_min', 'At least this many of stock_unit are in stock: >100 counts as 100. Null if unknown.'),
            ('base_quantity_min', 'quantity_min in base_unit; null if it cannot be converted.'),
            ('is_competing', 'True for the one price of a product that is compared, if its source is in the config.'),
            ('product_id', 'A number for the product, which joins offers to unit_prices.'),
            ('least_unit_price', 'The price of one base_unit in least_currency, as far as the rates are known.'),
            ('is_vat_counted', 'Whether least_unit_price is known to include VAT.'),
            ('least_currency', 'unit_currency if the exchange rate is known, or else the price''s own.'),
            ('price_rank', '1 for the account''s own price, 2 for an ordinary one, 3 for retail or a tariff, 4 for advice or an old price.'),
            ('caveat', 'Why unit_price is unknown, or is not what a buyer would pay; null if all is well.'),
            ('is_configured', 'False if the source, the credential or its commerce has left the config.'),
            ('is_first_break', 'True for the price of the smallest order, which is the one in prices and offers.')
        ) AS m (column_name, meaning) USING (column_name)
        WHERE c.table_schema = 'ingest' AND c.table_name IN ('offers', 'unit_prices', 'match_suggestions')
          AND col_description(format('ingest.%I', c.table_name)::regclass, c.ordinal_position::integer) IS NULL
    LOOP
        EXECUTE format('COMMENT ON COLUMN ingest.%I.%I IS %L', described.table_name, described.column_name, described.meaning);
    END LOOP;
END
$$;
