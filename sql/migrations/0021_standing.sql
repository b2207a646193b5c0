-- Each offer has a standing, and is priced with our discounts at the day's rates. Compared offers are kept, and each
-- is read from there only while nothing that it rests on has changed.
-- A view whose name begins with _ is a step towards a public one, and may change in any release.

ALTER TABLE ingest.offer_terms
    ADD COLUMN timezone text NOT NULL DEFAULT 'UTC',
    ADD COLUMN max_rate_age_days numeric NOT NULL DEFAULT 30,
    -- Where rates are fetched from, when it was last asked, and why that failed.
    ADD COLUMN rates_from text,
    ADD COLUMN rates_asked_at timestamptz,
    ADD COLUMN rates_failure text,
    -- Null, but for a temporary twin through which offers of a past time are read.
    ADD COLUMN moment timestamptz;

-- What the config says of each source's offers.
CREATE TABLE ingest.source_terms (
    source text PRIMARY KEY,
    is_own boolean NOT NULL DEFAULT false,
    is_file boolean NOT NULL DEFAULT false,
    vat_rate numeric,
    max_age_days numeric NOT NULL DEFAULT 30,
    price_type text,
    -- On all its offers.
    doubt text,
    -- Of its discounts: a digest, what they ask about a product, and when any begins or ends, in order.
    discounts_digest text,
    prefix_lengths integer[] NOT NULL DEFAULT '{}',
    attribute_paths jsonpath[] NOT NULL DEFAULT '{}',
    turning_points timestamptz[] NOT NULL DEFAULT '{}'
);
INSERT INTO ingest.source_terms (source, vat_rate)
SELECT key, value::numeric FROM ingest.offer_terms, jsonb_each_text(vat_rates_by_source);

-- One row per rule and spelling of its brand. It fits a product whose list_traits() has all its traits.
CREATE TABLE ingest.discount (
    source text NOT NULL REFERENCES ingest.source_terms ON DELETE CASCADE,
    -- Of the rules that fit, the first applies.
    precedence integer NOT NULL,
    -- Where it is written.
    place text NOT NULL,
    percent numeric NOT NULL,
    period tstzrange NOT NULL,
    -- The rarest is first.
    traits text[] NOT NULL
);
CREATE INDEX discount_by_trait ON ingest.discount (source, (traits[1]));

CREATE TABLE ingest.exchange_rate (
    to_currency text,
    currency text,
    valid_from timestamptz,
    -- Null once it has left the config.
    rate numeric,
    is_fetched boolean NOT NULL DEFAULT false,
    PRIMARY KEY (to_currency, currency, valid_from)
);
INSERT INTO ingest.exchange_rate SELECT currency, key, now(), value::numeric FROM ingest.offer_terms, jsonb_each_text(exchange_rates);

ALTER TABLE ingest.product_match
    ADD COLUMN doubt text,
    -- The matcher has read its name, so a new name may change its match.
    ADD COLUMN rests_on_name boolean NOT NULL DEFAULT false;

-- Names are evidence now, so whatever has met another product is matched again.
WITH met AS (
    UPDATE ingest.product_match SET rests_on_name = true WHERE reason IS NOT NULL OR near_misses IS NOT NULL RETURNING id
)
INSERT INTO ingest.match_backlog (changed_ids) SELECT array_agg(id) FROM met GROUP BY id >> 16;
INSERT INTO ingest.match_backlog (first_id) SELECT 0 WHERE EXISTS (SELECT FROM ingest.match_backlog);

CREATE OR REPLACE FUNCTION ingest.note_changed_products() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    -- EXCEPT has no nested-loop plan, so a plan that was made for one row is good for a million.
    INSERT INTO ingest.match_backlog (changed_ids)
    SELECT array_agg(id)
    FROM (
        SELECT id FROM (
            SELECT id, brand, article, barcode, is_active FROM old_rows
            EXCEPT
            SELECT id, brand, article, barcode, is_active FROM new_rows
        ) AS rekeyed
        UNION
        SELECT id FROM (SELECT id, name FROM old_rows EXCEPT SELECT id, name FROM new_rows) AS renamed
        WHERE (SELECT rests_on_name FROM ingest.product_match WHERE id = renamed.id)
    ) AS changed
    HAVING count(*) > 0;
    RETURN NULL;
END
$$;

CREATE INDEX unconfirmed_stock ON ingest.stock_row (partition_id, sku text_pattern_ops) WHERE last_confirmed_at IS NOT NULL AND is_active;


-- Without letter case, spaces or the difference between Cyrillic and Latin letters that look alike.
CREATE FUNCTION ingest.fold_text(text) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT CASE WHEN octet_length($1) = length($1) THEN replace(upper($1 COLLATE "C"), ' ', '')
                ELSE translate(
                    upper($1 COLLATE "C"),
                    E'абвгдеёжзийклмнопрстуфхцчшщъыьэюяАВЕЁКМНОРСТХ\u2010\u2011\u2013\u2014 \u00A0',
                    'AБBГДEEЖЗИЙKЛMHOПPCTУФXЦЧШЩЪЫЬЭЮЯABEEKMHOPCTX----'
                ) END
$$;

-- Something about a product that a discount may ask for: its brand, how its article begins, or an attribute's value.
CREATE FUNCTION ingest.make_trait(aspect text, value text) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT left(aspect || '=' || CASE aspect WHEN 'brand' THEN translate(ingest.fold_text(value), '-_.,"''«»', '') ELSE ingest.fold_text(value) END, 500)
$$;

CREATE FUNCTION ingest.list_traits(brand text, article text, attributes jsonb, prefix_lengths integer[], attribute_paths jsonpath[])
RETURNS text[] LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
DECLARE
    traits text[] := ARRAY['any=', ingest.make_trait('brand', brand)];
    whole text := ingest.make_trait('prefix', article);
    size integer;
    path jsonpath;
BEGIN
    FOREACH size IN ARRAY prefix_lengths LOOP
        traits := traits || left(whole, size);
    END LOOP;
    FOREACH path IN ARRAY attribute_paths LOOP
        traits := traits || ingest.make_trait(path::text, jsonb_path_query_first(attributes, path) #>> '{}');
    END LOOP;
    RETURN traits;
END
$$;

-- A type whose name sets a condition, as `Опт от 100 тыс.` does.
CREATE FUNCTION ingest.has_condition(price_type text) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT $1 ~ '[0-9]' AND $1 ~ '((^|[^A-Za-zА-Яа-я])([оО][тТ]|[вВ]ід|[сС]выше|[бБ]олее|[fF]rom|[oO]ver|[aA]b)|>=?|≥)[ _]*[$€]?[0-9]|[0-9]\+'
$$;

CREATE OR REPLACE FUNCTION ingest.rank_price_type(text) RETURNS integer
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $$
DECLARE
    spelling text;
BEGIN
    IF $1 = 'base' THEN
        RETURN 2;
    ELSIF $1 = 'retail' THEN
        RETURN 3;
    ELSIF $1 ^@ 'personal' OR $1 ^@ 'partner' THEN
        RETURN 1;
    END IF;
    spelling := ingest.normalize_unit($1);
    RETURN CASE
        WHEN spelling ~ '^(personal|partner|net_customer|персональн|индивидуальн|вашацена)' THEN 1
        WHEN spelling ~ '^(minimum_retail|(nrp|rrp|srp|msrp|uvp|rrc|mrc|old)($|[^a-z]|price)|price_?old|стар(ая|ые))|recommended|рекоменд|[рм]рц|^(цена)?(роц|миц)|миним.*розн' THEN 4
        WHEN spelling ~ 'retail|tariff|розн|роздр|тариф' OR ingest.has_condition($1) THEN 3
        ELSE 2
    END;
END
$$;


CREATE OR REPLACE FUNCTION ingest.read_unit(text) RETURNS jsonb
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
        WHEN spelling IN ('пар', 'пара', 'пары', 'пара(2шт)', '715', 'pair', 'pr', 'npr') THEN '["pair", 1]'
        WHEN spelling IN ('компл', 'комп', 'комплект', 'к-т', 'кмп', 'набор', '839', '704', 'set', 'kit') THEN '["set", 1]'
        WHEN spelling IS NOT NULL THEN jsonb_build_array(spelling, NULL)
    END;
END
$$;

CREATE OR REPLACE FUNCTION ingest.read_availability(text) RETURNS boolean
LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE AS $$
    SELECT CASE
        WHEN ingest.read_least_quantity($1) > 0 THEN true
        WHEN ingest.normalize_unit($1) ~ '^(in_?stock|available|limited_availability|yes|true|many|да|есть|(есть)?вналичии|наскладе|много|мало|достаточно|\++)$' THEN true
        WHEN ingest.normalize_unit($1) ~ '^(out_?of_?stock|unavailable|sold_?out|pre_?order|(on_?)?back_?order|no|false|нет|нетвналичии|нетнаскладе|отсутствует|подзаказ|ожидается)$' THEN false
    END
$$;


-- One row per catalog, with all that its offers have in common.
CREATE VIEW ingest._source_state AS
SELECT *,
       -- All that a compared offer takes from here. Of the dates, that is only whether they are too old.
       -- Times are in seconds, as their text depends on the session.
       concat_ws('|', ROW(source, commerce_id, complete_stock, is_listed, is_configured, is_own, vat_rate, default_vat_rate, price_type, doubt),
                 ROW(currency, rates, timezone, discounts_digest, width_bucket(moment, turning_points), publishes_stock, file_date IS NULL),
                 ROW(CASE WHEN file_date < moment - max_age THEN extract(epoch FROM file_date) END,
                     CASE WHEN confirmed_at < moment - max_age THEN extract(epoch FROM confirmed_at) END),
                 extract(epoch FROM max_age), confirmed_at IS NULL) AS basis
FROM (
    SELECT c.partition_id, s.partition_id AS commerce_id, c.source, c.credential, s.confirmed_at, s.complete_stock,
           c.partition_id <> ALL(t.departed_partitions) AS is_listed,
           NOT ARRAY[c.partition_id, s.partition_id] && t.departed_partitions AS is_configured,
           own.is_own IS TRUE AS is_own, own.vat_rate, t.vat_rate AS default_vat_rate, ingest.fold_text(own.price_type) AS price_type,
           coalesce(own.max_age_days, 30)::float8 * interval '1 day' AS max_age,
           coalesce(own.doubt, CASE WHEN own.is_file AND f.partition_id IS NULL AND s.confirmed_at IS NULL AND s.partition_id IS NOT NULL
                                    THEN 'its price list has not been read to its end' END) AS doubt,
           own.discounts_digest, own.prefix_lengths, own.attribute_paths, own.turning_points,
           t.currency, t.rates, t.timezone, t.moment, coalesce(f.stated_at, f.renewed_at) AS file_date,
           s.complete_stock IS NOT NULL
               OR (SELECT true FROM ingest.stock_row WHERE partition_id = s.partition_id ORDER BY sku USING ~<~ LIMIT 1) IS TRUE AS publishes_stock,
           -- ORDER BY keeps these on their indexes. A scan would read all that another source has there.
           (SELECT true FROM ingest.staged_change WHERE partition_id IN (c.partition_id, s.partition_id) ORDER BY partition_id LIMIT 1) IS TRUE AS has_staged,
           (SELECT true FROM ingest.quarantined_record WHERE partition_id IN (c.partition_id, s.partition_id) ORDER BY partition_id LIMIT 1) IS TRUE AS has_quarantined
    FROM ingest.partition c
    LEFT JOIN ingest.partition s ON (s.source, s.kind, s.credential) = (c.source, 'commerce', c.credential)
    LEFT JOIN ingest.source_terms own ON own.source = c.source
    LEFT JOIN ingest.swept_file f ON f.partition_id = s.partition_id
    CROSS JOIN (
        SELECT currency, vat_rate, departed_partitions, timezone, coalesce(moment, now()) AS moment, (
            -- For each currency: its rate, the rate's date, and whether that is too old.
            SELECT jsonb_object_agg(currency, jsonb_build_array(
                rate, (valid_from AT TIME ZONE timezone)::date, valid_from < coalesce(moment, now()) - max_rate_age_days::float8 * interval '1 day'
            ))
            FROM (
                SELECT DISTINCT ON (currency) * FROM ingest.exchange_rate
                WHERE to_currency = offer_terms.currency AND valid_from <= coalesce(moment, now())
                ORDER BY currency DESC, valid_from DESC
            ) AS latest
            WHERE rate IS NOT NULL
        ) AS rates
        FROM ingest.offer_terms LIMIT 1
    ) AS t
    WHERE c.kind = 'catalog'
    OFFSET 0
) AS state;

-- One row per active product and price, or one with no price. Here, and nowhere else, an offer gets its standing.
-- OFFSET 0 makes a value be worked out once, and not in every place that uses it.
CREATE VIEW ingest._priced_product AS
SELECT p.id AS product_id, p.partition_id, p.sku, p.unit AS product_unit, p.pack_size AS product_pack_size,
       s.source, s.commerce_id, s.complete_stock, s.publishes_stock, s.is_own, s.is_configured,
       CASE WHEN r.id IS NULL THEN s.is_listed ELSE s.is_configured END AS is_listed,
       r.price_type, r.min_quantity, r.currency, r.vat_included, r.on_request, r.changed_at, r.last_confirmed_at,
       (r.terms ->> 'steps_from')::numeric AS steps_from,
       coalesce(r.unit, p.unit) AS unit, coalesce(r.order_multiple, p.order_multiple) AS order_multiple,
       known.confirmed_at, least(known.confirmed_at, CASE WHEN r.id IS NOT NULL THEN s.file_date END) AS as_of,
       r.amount AS list_amount, factor.discount_percent, paid.amount,
       CASE WHEN NOT r.vat_included THEN known.vat_rate END AS vat_rate,
       CASE WHEN known.rate IS NOT NULL THEN factor.exchange END AS exchange_rate, (known.rate ->> 1)::date AS rate_date,
       factor.base_units, known.measure ->> 0 AS base_unit,
       CASE WHEN num_nulls(factor.vat, factor.exchange) = 0 THEN lowest.price END AS unit_price,
       coalesce(s.currency, code.currency) AS unit_currency, lowest.price AS least_unit_price,
       CASE WHEN factor.exchange IS NULL OR s.currency IS NULL THEN code.currency ELSE s.currency END AS least_currency,
       factor.vat IS NOT NULL AS is_vat_counted, factor.price_rank, known.is_named,
       CASE WHEN coalesce(r.amount, 0) = 0 THEN 'it has no price'
            WHEN known.measure IS NULL AND coalesce(r.unit, p.unit) IS NULL THEN 'its price has no unit'
            WHEN known.measure IS NULL THEN format('it is not known how much one "%s" holds (pack_size)', coalesce(r.unit, p.unit))
            WHEN code.currency IS NULL THEN 'its price has no currency'
            WHEN factor.price_rank = 4 THEN format('"%s" is no purchase price', r.price_type)
            WHEN factor.vat IS NULL AND r.vat_included IS NULL THEN 'it is not known whether its price includes VAT'
            WHEN factor.vat IS NULL THEN 'its price is without VAT, and no vat_rate is given'
            WHEN factor.exchange IS NULL THEN format('no exchange rate is given for %s', code.currency) END AS caveat,
       r.min_quantity IS NULL OR NOT EXISTS (
           SELECT FROM ingest.price_row smaller
           WHERE (smaller.partition_id, smaller.sku, smaller.price_type) = (s.commerce_id, p.sku, r.price_type)
             AND smaller.is_active AND coalesce(smaller.min_quantity, -1) < r.min_quantity
           OFFSET 0
       ) AS is_first_break,
       CASE WHEN verdict.void IS NOT NULL THEN 'void' WHEN verdict.doubt IS NOT NULL THEN 'in doubt' ELSE 'sound' END AS standing,
       coalesce(verdict.void, verdict.doubt) AS doubt,
       -- When time alone may change any of this.
       least(
           CASE WHEN known.starts_at > s.moment THEN known.starts_at END, CASE WHEN known.ends_at > s.moment THEN known.ends_at END,
           CASE WHEN known.confirmed_at + s.max_age > s.moment THEN known.confirmed_at + s.max_age END,
           known.earlier_until + interval '7 days', 'infinity'
       ) AS valid_until
FROM ingest.product_row p
CROSS JOIN LATERAL (
    WITH once AS MATERIALIZED (TABLE ingest._source_state) SELECT * FROM once WHERE partition_id = p.partition_id LIMIT 1
) AS s
CROSS JOIN LATERAL (
    SELECT CASE WHEN s.has_staged THEN (
               SELECT CASE WHEN cause = 'absent' THEN 'it was missing from the last sweep'
                           WHEN is_held THEN 'a newer value is held' ELSE 'a newer value awaits the audit' END
               FROM ingest.staged_change WHERE partition_id IN (p.partition_id, s.commerce_id) AND sku = p.sku ORDER BY 1 LIMIT 1
           ) END AS staged,
           CASE WHEN s.has_quarantined THEN (
               SELECT CASE WHEN is_repeat THEN 'it is listed twice with different values' ELSE 'a newer value is quarantined' END
               FROM ingest.quarantined_record q
               WHERE partition_id IN (p.partition_id, s.commerce_id) AND sku = p.sku AND (is_repeat OR outdated = '{}') AND NOT EXISTS (
                   SELECT FROM ingest.sweep WHERE partition_id = q.partition_id AND sweep_id > q.sweep_id AND state = 'complete' AND is_full
               )
               ORDER BY 1 LIMIT 1
           ) END AS quarantined,
           CASE WHEN p.missed_sweeps > 0 THEN 'it was missing from the last sweep'
                WHEN p.last_confirmed_at IS NOT NULL THEN 'the last sweep did not confirm it'
                WHEN EXISTS (
                    SELECT FROM ingest.stock_row
                    WHERE (partition_id, sku) = (s.commerce_id, p.sku) AND last_confirmed_at IS NOT NULL AND is_active
                      AND coalesce(quantity > 0, quantity_text IS NOT NULL)
                    OFFSET 0
                ) THEN 'the last sweep did not confirm its stock' END AS unconfirmed,
           (SELECT doubt FROM ingest.product_match WHERE id = p.id) AS mismatched,
           CASE WHEN s.discounts_digest IS NOT NULL THEN (
               SELECT percent
               FROM (SELECT ingest.list_traits(p.brand, coalesce(p.article, p.sku), p.attributes, s.prefix_lengths, s.attribute_paths) OFFSET 0) AS its (traits)
               CROSS JOIN LATERAL (SELECT * FROM ingest.discount WHERE source = s.source AND traits[1] = ANY(its.traits) OFFSET 0) AS rule
               WHERE rule.traits <@ its.traits AND period @> s.moment
               ORDER BY precedence LIMIT 1
           ) END AS discount_percent
    OFFSET 0
) AS product
LEFT JOIN LATERAL (
    SELECT id, price_type, min_quantity, amount, currency, vat_included, unit, on_request, vat_rate, pack_size, order_multiple,
           changed_at, last_confirmed_at, missed_sweeps, sweep_id, terms
    FROM ingest.price_row WHERE (partition_id, sku) = (s.commerce_id, p.sku) AND is_active
    OFFSET 0
) AS r ON true
CROSS JOIN LATERAL (SELECT ingest.read_currency(r.currency) AS currency OFFSET 0) AS code
CROSS JOIN LATERAL (
    SELECT CASE WHEN r.id IS NOT NULL THEN ingest.measure_unit(r.unit, r.pack_size, p.unit, p.pack_size) END AS measure,
           ingest.rank_price_type(r.price_type) AS usual_rank,
           (s.price_type IS NOT NULL AND s.price_type = ingest.fold_text(r.price_type)) IS TRUE AS is_named,
           coalesce(s.vat_rate, r.vat_rate, s.default_vat_rate) AS vat_rate,
           CASE WHEN code.currency <> s.currency THEN s.rates -> code.currency END AS rate,
           CASE WHEN r.id IS NOT NULL THEN coalesce(r.last_confirmed_at, greatest(r.changed_at, s.confirmed_at)) END AS confirmed_at,
           (r.terms ->> 'starts_at')::timestamptz AS starts_at, (r.terms ->> 'ends_at')::timestamptz AS ends_at,
           -- The end of the state that the price had a week ago, or of its first, if it has changed since.
           CASE WHEN r.changed_at > s.moment - interval '7 days' THEN (
               SELECT valid_to FROM ingest.price_version
               WHERE id = r.id AND valid_to > s.moment - interval '7 days' AND valid_to <= s.moment AND amount > 0 ORDER BY valid_to LIMIT 1
           ) END AS earlier_until
    OFFSET 0
) AS known
CROSS JOIN LATERAL (
    SELECT (known.measure -> 1)::numeric AS base_units,
           CASE WHEN known.is_named THEN 1 ELSE known.usual_rank END AS price_rank,
           -- The account's own price has its discount in it already.
           CASE WHEN (known.is_named OR known.usual_rank IN (2, 3)) AND r.amount > 0 THEN product.discount_percent END AS discount_percent,
           CASE WHEN r.vat_included OR known.vat_rate = 0 THEN 1 WHEN NOT r.vat_included THEN 1 + known.vat_rate * 0.01 END AS vat,
           CASE WHEN code.currency = coalesce(s.currency, code.currency) THEN 1 ELSE (known.rate -> 0)::numeric END AS exchange
) AS factor
CROSS JOIN LATERAL (SELECT coalesce(trim_scale(r.amount * (100 - factor.discount_percent) * 0.01), r.amount) AS amount) AS paid
CROSS JOIN LATERAL (
    SELECT trim_scale(round(nullif(paid.amount, 0) * coalesce(factor.vat, 1) * coalesce(factor.exchange, 1) / factor.base_units, 12)) AS price
    OFFSET 0
) AS lowest
CROSS JOIN LATERAL (
    SELECT CASE
               WHEN NOT s.is_listed OR NOT s.is_configured AND r.id IS NOT NULL THEN 'its source or credential has left the config'
               WHEN s.is_own THEN 'it is our own product'
               WHEN r.terms -> 'is_on_sale' = 'false' THEN 'it is not on sale'
               WHEN known.ends_at <= s.moment
                   THEN 'its price ended on ' || to_char((known.ends_at - interval '1 second') AT TIME ZONE s.timezone, 'YYYY-MM-DD')
               WHEN known.starts_at > s.moment THEN 'its price starts on ' || to_char(known.starts_at AT TIME ZONE s.timezone, 'YYYY-MM-DD')
           END AS void,
           coalesce(
               product.staged, product.quarantined,
               CASE WHEN r.missed_sweeps > 0 THEN 'its price was missing from the last sweep'
                    WHEN r.last_confirmed_at IS NOT NULL THEN 'the last sweep did not confirm its price' END,
               product.unconfirmed, s.doubt,
               CASE WHEN known.ends_at IS NOT NULL OR r.id IS NULL THEN NULL  -- Within its own period, a price does not age.
                    WHEN s.file_date < s.moment - s.max_age
                        THEN 'its price list is old, from ' || to_char(s.file_date AT TIME ZONE s.timezone, 'YYYY-MM-DD')
                    WHEN known.confirmed_at <= s.moment - s.max_age
                        THEN 'its price is old, last confirmed on ' || to_char(known.confirmed_at AT TIME ZONE s.timezone, 'YYYY-MM-DD') END,
               r.terms ->> 'doubt',
               CASE WHEN known.usual_rank = 3 AND NOT known.is_named AND r.min_quantity IS NULL AND ingest.has_condition(r.price_type)
                    THEN format('its price "%s" has a condition', r.price_type) END,
               CASE WHEN known.earlier_until IS NOT NULL AND r.amount > 0 THEN (
                   SELECT format('its price has just moved tenfold or more, from %s', trim_scale(was.amount))
                   FROM ingest.price_version was
                   WHERE (id, valid_to) = (r.id, known.earlier_until) AND greatest(was.amount / r.amount, r.amount / was.amount) >= 10
                     AND (was.currency, was.unit, was.pack_size) IS NOT DISTINCT FROM (r.currency, r.unit, r.pack_size)
                     AND NOT EXISTS (
                         SELECT FROM ingest.product_version
                         WHERE id = p.id AND valid_to > was.valid_from AND (unit, pack_size) IS DISTINCT FROM (p.unit, p.pack_size)
                     )
                     -- An approval writes its rows under no sweep.
                     AND (r.sweep_id IS NULL AND (
                         SELECT verdict = 'approved' FROM ingest.sweep
                         WHERE partition_id = s.commerce_id AND started_at <= r.changed_at ORDER BY sweep_id DESC LIMIT 1
                     )) IS NOT TRUE
               ) END,
               product.mismatched,
               CASE WHEN known.rate -> 2 = 'true' THEN format('the exchange rate for %s is old, from %s', code.currency, known.rate ->> 1) END
           ) AS doubt
    OFFSET 0
) AS verdict
WHERE p.is_active;

CREATE OR REPLACE VIEW ingest.unit_prices AS
SELECT product_id, c.source, c.credential, sku, price_type, min_quantity, amount, currency, vat_included, unit, on_request,
       u.confirmed_at, order_multiple, base_units, base_unit, unit_price, unit_currency, least_unit_price, least_currency,
       is_vat_counted, price_rank, caveat, is_configured, is_first_break,
       standing, doubt, as_of, list_amount, discount_percent, vat_rate, exchange_rate, rate_date, is_own, steps_from
FROM ingest._priced_product u
JOIN ingest.partition c USING (partition_id)
WHERE price_type IS NOT NULL;

-- The offers of a match, compared. Ask for a match_id with the lone_id 0, or for an unmatched product's id as the
-- lone_id with the match_id 0. It holds no time of confirmation that a sweep moves without writing the row.
CREATE VIEW ingest._compared_offer AS
SELECT match_id, lone_id, product_id, partition_ids, skus, match_valid_until AS valid_until,
       (SELECT count(DISTINCT source) FROM unnest(sources) AS source) AS suppliers,
       price_type, amount, list_amount, discount_percent, currency, vat_included, o.unit, on_request,
       unit_price, base_unit, unit_currency, standing, doubt, is_competing, publishes_stock, is_own,
       o.changed_at, o.last_confirmed_at, least_unit_price = best_price AS is_cheapest,
       CASE WHEN standing = 'void' THEN upper(left(doubt, 1)) || substr(doubt, 2) || '.'
            WHEN coalesce(amount, 0) = 0 THEN 'It has no price.'
            WHEN NOT is_competing THEN 'Another price of this product is compared.'
            WHEN standing = 'in doubt' THEN 'It is in doubt: ' || doubt || '.'
            WHEN rivals = 1 THEN 'No other offer has a price.'
            WHEN unmeasured_rival IS NOT NULL THEN unmeasured_rival || '.'
            WHEN base_unit <> ANY(base_units_named)
                THEN format('The offers are in different units: %s.', (SELECT string_agg(DISTINCT name, ', ') FROM unnest(base_units_named) AS name))
            WHEN least_currency <> ANY(currencies)
                THEN format('No exchange rate is given between the currencies: %s.', (SELECT string_agg(DISTINCT name, ', ') FROM unnest(currencies) AS name))
            WHEN NOT is_exact THEN named_caveat || '.'
            WHEN least_inexact_price < best_price THEN inexact_rival || '.' END AS not_compared,
       coalesce(h.unit, product_unit) AS stock_unit, h.quantity, h.quantity_min, h.in_stock,
       h.quantity_min * CASE WHEN h.unit IS NULL AND o.unit IS NOT DISTINCT FROM product_unit AND product_pack_size IS NULL AND base_units = 1 THEN 1 ELSE coalesce(
           (SELECT (measure -> 1)::numeric FROM ingest.measure_unit(h.unit, NULL, product_unit, product_pack_size) AS measure WHERE measure ->> 0 = base_unit),
           CASE WHEN ingest.read_unit(coalesce(h.unit, product_unit, o.unit)) IS NOT DISTINCT FROM ingest.read_unit(o.unit) THEN base_units END
       ) END AS base_quantity_min,
       h.changed_at AS stock_changed_at, h.last_confirmed_at AS stock_last_confirmed_at
FROM (
    SELECT *, array_agg(partition_id) OVER match AS partition_ids, array_agg(sku) OVER match AS skus,
           min(product_valid_until) OVER match AS match_valid_until,
           array_agg(source) FILTER (WHERE is_listed AND NOT is_own) OVER match AS sources,
           count(*) FILTER (WHERE is_competing) OVER match AS rivals,
           min(named_caveat) FILTER (WHERE is_contender AND num_nulls(least_unit_price, least_currency) > 0) OVER match AS unmeasured_rival,
           array_agg(base_unit) FILTER (WHERE is_contender) OVER match AS base_units_named,
           array_agg(least_currency) FILTER (WHERE is_contender) OVER match AS currencies,
           min(least_unit_price) FILTER (WHERE is_contender AND is_exact) OVER match AS best_price,
           min(least_unit_price) FILTER (WHERE is_contender AND NOT is_exact) OVER match AS least_inexact_price,
           min(named_caveat) FILTER (WHERE is_contender AND NOT is_exact) OVER match AS inexact_rival
    FROM (
        -- A rate of VAT is not needed where it would apply to every rival alike.
        SELECT match_id, lone_id, shown.*, is_competing AND standing = 'sound' AS is_contender, source || '/' || sku || ': ' || caveat AS named_caveat,
               price_rank < 4 AND (is_vat_counted OR bool_and(vat_included IS FALSE AND NOT is_vat_counted)
                   FILTER (WHERE is_competing AND standing = 'sound') OVER (PARTITION BY match_id, lone_id)) AS is_exact
        FROM (
            SELECT id, match_id, 0::bigint AS lone_id FROM ingest.product_match
            UNION ALL
            SELECT id, 0::bigint, id FROM ingest.product_row  -- With another type, no index would be used.
        ) AS member
        CROSS JOIN LATERAL (
            SELECT * FROM (
                SELECT *, (row_number() OVER preferred = 1 AND standing <> 'void' AND amount > 0) IS TRUE AS is_competing,
                       min(valid_until) OVER preferred AS product_valid_until,
                       -- The first price of each VAT basis, among those that are as good as the very first.
                       is_first_break AND tier = min(tier) OVER preferred
                           AND array_position(array_agg(vat_included) OVER preferred, vat_included) = row_number() OVER preferred AS is_shown
                FROM (
                    -- What the account would pay comes first. Retail prices, and then advice, count only if there is nothing else.
                    SELECT *, greatest(price_rank, 2) + 10 * (standing = 'void')::integer + 100 * (NOT is_first_break)::integer AS tier,
                           price_rank = 1 OR price_type IN ('base', 'sale', 'price', 'Price', 'Цена', 'цена', 'ЦЕНА') AS is_understood
                    FROM ingest._priced_product WHERE product_id = member.id
                ) AS priced
                WINDOW preferred AS (
                    -- A supplier's own figure with VAT is better than ours. A type with a slash is for another market.
                    -- Of types whose meaning is unknown, the lowest is never assumed.
                    ORDER BY tier, nullif(amount, 0) IS NULL, NOT is_named, price_rank, strpos(price_type, '/') > 0,
                             NOT (price_type LIKE '%\_with\_vat' OR price_type = 'gros_list'), NOT is_understood,
                             CASE WHEN is_understood THEN least_unit_price ELSE -least_unit_price END,
                             CASE WHEN is_understood THEN amount ELSE -amount END, price_type
                    ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING
                )
            ) AS ranked
            WHERE is_shown
        ) AS shown
    ) AS weighed
    WINDOW match AS (PARTITION BY match_id, lone_id)
) AS o
CROSS JOIN LATERAL (
    -- A product that commerce has seen, and that a complete stock list lacks, has none.
    SELECT min(unit) AS unit, min(last_confirmed_at) AS last_confirmed_at,
           CASE WHEN count(*) > 0 THEN min(changed_at) FILTER (WHERE last_confirmed_at IS NULL)
                WHEN o.complete_stock IS NOT NULL AND o.price_type IS NOT NULL THEN '-infinity' END AS changed_at,
           CASE WHEN count(*) = 0 AND o.complete_stock IS NOT NULL AND o.price_type IS NOT NULL THEN 0
                WHEN min(unit) IS NOT DISTINCT FROM max(unit) THEN sum(quantity) END AS quantity,
           CASE WHEN count(*) = 0 AND o.complete_stock IS NOT NULL AND o.price_type IS NOT NULL THEN 0
                WHEN min(unit) IS DISTINCT FROM max(unit) THEN NULL
                WHEN sum(least_quantity) > 0 OR bool_and(least_quantity IS NOT NULL) THEN sum(least_quantity) END AS quantity_min,
           CASE WHEN count(*) = 0 AND o.complete_stock IS NOT NULL AND o.price_type IS NOT NULL THEN false
                WHEN bool_or(is_available) THEN true
                WHEN bool_and(is_available IS FALSE) THEN false END AS in_stock
    FROM ingest.stock_row,
         LATERAL (
             SELECT CASE WHEN quantity IS NULL THEN ingest.read_least_quantity(quantity_text) ELSE greatest(quantity, 0) END AS least_quantity,
                    coalesce(quantity > 0, ingest.read_availability(quantity_text)) AS is_available
         ) AS reading
    WHERE (partition_id, sku) = (o.commerce_id, o.sku) AND is_active
) AS h;


-- A cache of _compared_offer, with whole matches only. It may be emptied at any time.
CREATE TABLE ingest.kept_offer AS TABLE ingest._compared_offer WITH NO DATA;
CREATE INDEX kept_offer_by_match ON ingest.kept_offer (match_id);

-- The _source_state.basis on which each catalog's offers were kept.
CREATE TABLE ingest.kept_basis (partition_id integer PRIMARY KEY, basis text NOT NULL);

-- The SKUs that were written since. It commits with their rows, and no writer waits for another.
CREATE TABLE ingest.offer_backlog (partition_id integer NOT NULL, skus text[] NOT NULL);
ALTER TABLE ingest.offer_backlog ALTER COLUMN skus SET STORAGE EXTERNAL;

-- The partitions with so many written SKUs, about 30,000, that no reader can afford to look through them.
CREATE VIEW ingest._rewritten_partition AS
SELECT partition_id FROM ingest.offer_backlog GROUP BY partition_id HAVING sum(pg_column_size(skus)) > 500000;

-- The catalogs of which no kept offer can be trusted, nor those of their rivals.
CREATE VIEW ingest._changed_catalog AS
SELECT partition_id, state.basis IS DISTINCT FROM kept.basis AS has_new_basis, state.basis
FROM ingest._source_state AS state
FULL JOIN ingest.kept_basis AS kept USING (partition_id)
WHERE state.basis IS DISTINCT FROM kept.basis
   OR ARRAY[state.partition_id, commerce_id] && ARRAY(TABLE ingest._rewritten_partition);

-- Whoever may read `offers` must be able to call compare_offer(), so anyone may. Only the view can give it this key.
CREATE TABLE ingest.offer_key AS SELECT gen_random_uuid() AS key;

-- Planning _compared_offer takes longer than reading a few kept offers, and its cost would set off JIT compilation.
-- Behind a function, it is planned only when an offer is not kept, and once for each session.
CREATE FUNCTION ingest.compare_offer(its_match_id bigint, its_lone_id bigint, its_id bigint, its_key uuid) RETURNS SETOF ingest.kept_offer
LANGUAGE plpgsql STABLE PARALLEL SAFE COST 1 ROWS 1 SECURITY DEFINER
SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_generic_plan SET jit = off SET enable_seqscan = off AS $$
BEGIN
    IF its_key IS DISTINCT FROM (TABLE ingest.offer_key) THEN
        RAISE insufficient_privilege USING MESSAGE = 'Read the view ingest.offers instead.';
    END IF;
    RETURN QUERY SELECT * FROM ingest._compared_offer WHERE (match_id, lone_id, product_id) = (its_match_id, its_lone_id, its_id);
END
$$;

CREATE FUNCTION ingest.list_changed_catalogs() RETURNS SETOF integer
LANGUAGE sql STABLE PARALLEL SAFE ROWS 10 SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off AS $$
    SELECT partition_id FROM ingest._changed_catalog
$$;

CREATE FUNCTION ingest.list_written_skus() RETURNS SETOF text
LANGUAGE sql STABLE PARALLEL SAFE ROWS 100 SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off AS $$
    SELECT unnest(skus) FROM ingest.offer_backlog WHERE partition_id NOT IN (TABLE ingest._rewritten_partition)
$$;

CREATE FUNCTION ingest.note_written_skus() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO ingest.offer_backlog SELECT partition_id, array_agg(sku) FROM written WHERE sku IS NOT NULL GROUP BY partition_id;
    RETURN NULL;
END
$$;

-- A full sweep ends the doubt of each quarantined record that it did not meet, and writes none of them.
CREATE FUNCTION ingest.note_bygone_quarantine() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO ingest.offer_backlog
    SELECT partition_id, array_agg(sku) FROM ingest.quarantined_record
    WHERE partition_id = NEW.partition_id AND sweep_id < NEW.sweep_id AND sku IS NOT NULL
    GROUP BY partition_id;
    RETURN NULL;
END
$$;
CREATE TRIGGER tell_offers_of_completion AFTER UPDATE OF state, is_full ON ingest.sweep FOR EACH ROW
WHEN ((OLD.state = 'complete' AND OLD.is_full) <> (NEW.state = 'complete' AND NEW.is_full))
EXECUTE FUNCTION ingest.note_bygone_quarantine();

-- Only the matcher writes product_match, and it holds the lock under which offers are kept.
CREATE FUNCTION ingest.forget_rematched_offers() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    -- EXECUTE plans anew, so a plan that was made for an empty table is never used on a full one.
    EXECUTE 'DELETE FROM ingest.kept_offer WHERE match_id = ANY($1)' USING ARRAY(SELECT match_id FROM written);
    RETURN NULL;
END
$$;

DO $$
DECLARE
    watch record;
BEGIN
    FOR watch IN
        SELECT name, event, CASE event WHEN 'delete' THEN 'old' ELSE 'new' END AS side, 'note_written_skus' AS action
        FROM unnest(ARRAY['product_row', 'price_row', 'stock_row', 'staged_change', 'quarantined_record']) AS name,
             unnest(ARRAY['insert', 'update', 'delete']) AS event
        WHERE (name, event) <> ('product_row', 'insert')  -- A new product affects no other until it is matched.
        UNION ALL
        SELECT 'product_match', event, side, 'forget_rematched_offers'
        FROM (VALUES ('update', 'old'), ('update', 'new'), ('delete', 'old')) AS sides (event, side)
    LOOP
        EXECUTE format(
            'CREATE TRIGGER %I AFTER %s ON ingest.%I REFERENCING %s TABLE AS written FOR EACH STATEMENT EXECUTE FUNCTION ingest.%I()',
            format('tell_offers_of_%s_%s', watch.event, watch.side), watch.event, watch.name, watch.side, watch.action
        );
    END LOOP;
END
$$;

-- Each product looks up its own match, so a WHERE on a product's columns reads only the matches that it needs.
CREATE OR REPLACE VIEW ingest.offers AS
SELECT coalesce(m.match_id::text, c.source || '/' || p.sku) AS match_key, o.suppliers,
       c.source, c.credential, p.sku, p.name, m.brand, m.article, m.barcode,
       o.price_type, o.amount, o.currency, o.vat_included, o.unit, o.on_request,
       CASE WHEN verdict.obstacle IS NULL THEN o.is_cheapest END AS is_cheapest,
       o.quantity, o.stock_unit, confirmed.price AS price_confirmed_at, confirmed.stock AS stock_confirmed_at,
       extract(epoch FROM coalesce((SELECT moment FROM ingest.offer_terms), now()) - confirmed.price)::bigint AS price_age_seconds,
       extract(epoch FROM coalesce((SELECT moment FROM ingest.offer_terms), now()) - confirmed.stock)::bigint AS stock_age_seconds,
       -- A product that was alone is not written again when a rival joins it, so only the rival's row may have the reason.
       m.match_id, coalesce(m.reason, (SELECT max(reason) FROM ingest.product_match WHERE match_id = m.match_id)) AS match_reason,
       o.unit_price, o.base_unit, verdict.obstacle AS not_compared,
       o.in_stock, o.quantity_min, o.unit_currency, o.is_competing, o.base_quantity_min, m.id AS product_id,
       o.standing, o.doubt, CASE WHEN o.price_type IS NOT NULL THEN least(confirmed.price, coalesce(f.stated_at, f.renewed_at)) END AS as_of,
       o.list_amount, o.discount_percent, o.publishes_stock, o.is_own
FROM (
    -- With a WHERE in this branch, a join on match_id could not use its index.
    SELECT id, match_id, reason, brand, article, barcode FROM ingest.product_match
    UNION ALL
    SELECT id, NULL, NULL, brand, article, barcode
    FROM ingest.product_row
    WHERE EXISTS (SELECT FROM ingest.match_backlog) AND is_active AND id = ANY(ARRAY(SELECT ingest.list_unmatched_products(NULL)))
) AS m
JOIN ingest.product_row p USING (id)
JOIN ingest.partition c USING (partition_id)
LEFT JOIN ingest.partition s ON (s.source, s.kind, s.credential) = (c.source, 'commerce', c.credential)
LEFT JOIN ingest.swept_file f ON f.partition_id = s.partition_id
CROSS JOIN LATERAL (
    WITH kept AS MATERIALIZED (
        SELECT * FROM ingest.kept_offer
        WHERE match_id = m.match_id AND product_id = m.id AND valid_until > now()
          AND NOT partition_ids && ARRAY(SELECT ingest.list_changed_catalogs())
          AND (NOT EXISTS (SELECT FROM ingest.offer_backlog)
               OR (SELECT bool_and(sku NOT IN (SELECT ingest.list_written_skus())) FROM unnest(skus) AS sku))
    )
    TABLE kept
    UNION ALL
    SELECT * FROM ingest.compare_offer(coalesce(m.match_id, 0), CASE WHEN m.match_id IS NULL THEN m.id ELSE 0 END, m.id, (TABLE ingest.offer_key))
    WHERE NOT EXISTS (TABLE kept)
) AS o
CROSS JOIN LATERAL (
    SELECT CASE WHEN o.price_type IS NOT NULL THEN coalesce(o.last_confirmed_at, greatest(o.changed_at, s.confirmed_at)) END AS price,
           least(o.stock_last_confirmed_at, CASE WHEN o.stock_changed_at IS NOT NULL THEN nullif(greatest(o.stock_changed_at, s.confirmed_at), '-infinity') END) AS stock
) AS confirmed
CROSS JOIN LATERAL (
    SELECT CASE
        -- Past this many, finding the matches that the backlog may change would take too long.
        WHEN o.is_competing AND (m.match_id IS NULL OR (SELECT EXISTS (SELECT FROM ingest.match_backlog)) AND (
                 (SELECT count(*) >= 10000 FROM ingest.list_unmatched_products(10000)) OR m.match_id IN (SELECT ingest.list_unsettled_matches())
             )) THEN 'Products have changed since they were matched. They are matched again when a sweep ends.'
        ELSE o.not_compared
    END AS obstacle
) AS verdict
WHERE m.match_id IS NULL OR m.id NOT IN (SELECT unnest(changed_ids) FROM ingest.match_backlog);

ALTER TABLE ingest.offer_terms DROP COLUMN exchange_rates, DROP COLUMN vat_rates_by_source;

CREATE VIEW ingest.own_offers AS
SELECT c.source, p.sku, p.name, p.brand, p.article, m.match_id,
       best.source AS offer_source, best.credential AS offer_credential, best.sku AS offer_sku, best.name AS offer_name,
       best.unit_price, best.unit_currency, best.base_unit, best.list_amount, best.discount_percent, best.in_stock, best.quantity_min, best.as_of,
       CASE WHEN m.match_id IS NULL THEN 'It is yet to be matched.' WHEN first.sku IS NULL THEN 'No supplier lists it.' ELSE first.why_none END AS why_none,
       best.amount, best.currency, best.vat_included, best.unit, best.price_type
FROM ingest.product_row p
JOIN ingest.partition c USING (partition_id)
JOIN ingest.source_terms USING (source)
LEFT JOIN ingest.product_match m ON m.id = p.id AND m.id NOT IN (SELECT unnest(changed_ids) FROM ingest.match_backlog)
LEFT JOIN LATERAL (
    SELECT *, CASE WHEN m.doubt IS NOT NULL THEN 'It is in doubt: ' || m.doubt || '.'
                   WHEN NOT is_competing OR standing <> 'sound' THEN format('%s/%s: %s.', source, sku, coalesce(doubt, 'it has no price'))
                   WHEN not_compared IS DISTINCT FROM 'No other offer has a price.' THEN not_compared
                   WHEN ingest.rank_price_type(price_type) = 4 AND NOT EXISTS (
                       SELECT FROM ingest.source_terms t WHERE t.source = offers.source AND ingest.fold_text(t.price_type) = ingest.fold_text(offers.price_type)
                   ) THEN format('%s/%s: "%s" is no purchase price.', source, sku, price_type) END AS why_none
    FROM ingest.offers
    WHERE match_id = m.match_id AND NOT is_own
    ORDER BY is_cheapest IS NOT TRUE, NOT is_competing, standing <> 'sound', in_stock IS NOT TRUE, source, credential, sku
    LIMIT 1
) AS first ON true
LEFT JOIN LATERAL (SELECT first.* WHERE first.why_none IS NULL OFFSET 0) AS best ON true
WHERE p.is_active AND source_terms.is_own;

COMMENT ON VIEW ingest.own_offers IS 'One row per product of a source with `own: true`, with its best sound offer.';
COMMENT ON COLUMN ingest.offers.amount IS 'The price that we pay, after discount_percent; null if the supplier gives no number.';
COMMENT ON COLUMN ingest.unit_prices.amount IS 'The price that we pay, after discount_percent; null if the supplier gives no number.';
COMMENT ON COLUMN ingest.offers.is_cheapest IS
    'Whether it is sound, and no sound offer of the match costs less for a base unit, whatever its stock; null if not_compared gives a reason.';
COMMENT ON COLUMN ingest.offers.is_competing IS 'True for the one price of a product that is compared, unless it is void.';
COMMENT ON COLUMN ingest.offers.suppliers IS 'How many of the config''s sources offer this article, not counting our own.';

-- A column that `offers` has keeps its comment.
DO $$
DECLARE
    described record;
BEGIN
    FOR described IN
        SELECT c.table_name, c.column_name, coalesce(m.meaning, (
            SELECT col_description(attrelid, attnum) FROM pg_attribute WHERE attrelid = 'ingest.offers'::regclass AND attname = c.column_name
        ), format('The offer''s %s.', substr(c.column_name, length('offer_') + 1))) AS meaning
        FROM information_schema.columns c
        LEFT JOIN (VALUES
            ('standing', 'sound, in doubt, or void. Only a sound offer can be the cheapest, and a void one does not compete.'),
            ('doubt', 'Why it is not sound; null if it is.'),
            ('as_of', 'When the supplier last stood behind the price: the date of its file, or else the last sweep that confirmed it.'),
            ('list_amount', 'The price as the supplier gives it, before discount_percent.'),
            ('discount_percent', 'From the source''s discounts; null if none applies.'),
            ('vat_rate', 'The percentage that unit_price adds; null if it adds none.'),
            ('exchange_rate', 'What one unit of currency costs in unit_currency; null if nothing is converted.'),
            ('rate_date', 'The day from which exchange_rate holds.'),
            ('publishes_stock', 'False if the source gives no stock for any product.'),
            ('steps_from', 'The quantity from which order_multiple counts; null if it counts from 0.'),
            ('is_own', 'Whether the source is our own list of products.'),
            ('why_none', 'Why it has no offer; null if it has one.')
        ) AS m (column_name, meaning) USING (column_name)
        WHERE c.table_schema = 'ingest' AND c.table_name IN ('offers', 'unit_prices', 'own_offers')
          AND col_description(format('ingest.%I', c.table_name)::regclass, c.ordinal_position::integer) IS NULL
    LOOP
        EXECUTE format('COMMENT ON COLUMN ingest.%I.%I IS %L', described.table_name, described.column_name, described.meaning);
    END LOOP;
END
$$;
