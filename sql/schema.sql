-- Today's tables and views, to be read in one place. `make schema` writes this from sql/migrations/.
-- The product never runs it. To change the schema, add a migration.

SET check_function_bodies = false;

CREATE SCHEMA ingest;

CREATE TYPE ingest.change_values AS (
	price_type text,
	warehouse text,
	is_active boolean,
	name text,
	brand text,
	article text,
	barcode text,
	attributes jsonb,
	amount numeric,
	amount_text text,
	currency text,
	on_request boolean,
	vat_included boolean,
	vat_rate numeric,
	min_quantity numeric,
	quantity numeric,
	quantity_text text,
	warehouse_name text,
	unit text,
	pack_size numeric,
	order_multiple numeric
);

CREATE FUNCTION ingest.choose_field(entity text, was ingest.change_values, sent ingest.change_values) RETURNS text
    LANGUAGE sql STABLE PARALLEL SAFE
    AS $$
    SELECT coalesce(
        (
            SELECT key FROM jsonb_each(to_jsonb(sent))
            WHERE was.is_active AND sent.is_active AND value <> to_jsonb(was) -> key
            ORDER BY key NOT IN ('name', 'amount', 'quantity'), key = 'attributes', key LIMIT 1
        ),
        CASE entity WHEN 'product' THEN 'name' WHEN 'price' THEN 'amount' ELSE 'quantity' END
    )
$$;

CREATE TABLE ingest.kept_offer (
    match_id bigint,
    lone_id bigint,
    product_id bigint,
    partition_ids integer[],
    skus text[],
    valid_until timestamp with time zone,
    suppliers bigint,
    price_type text,
    amount numeric,
    list_amount numeric,
    discount_percent numeric,
    currency text,
    vat_included boolean,
    unit text,
    on_request boolean,
    unit_price numeric,
    base_unit text,
    unit_currency text,
    standing text,
    doubt text,
    is_competing boolean,
    publishes_stock boolean,
    is_own boolean,
    changed_at timestamp with time zone,
    last_confirmed_at timestamp with time zone,
    is_cheapest boolean,
    not_compared text,
    stock_unit text,
    quantity numeric,
    quantity_min numeric,
    in_stock boolean,
    base_quantity_min numeric,
    stock_changed_at timestamp with time zone,
    stock_last_confirmed_at timestamp with time zone
);

CREATE FUNCTION ingest.compare_offer(its_match_id bigint, its_lone_id bigint, its_id bigint, its_key uuid) RETURNS SETOF ingest.kept_offer
    LANGUAGE plpgsql STABLE SECURITY DEFINER COST 1 ROWS 1 PARALLEL SAFE
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    SET enable_seqscan TO 'off'
    AS $$
BEGIN
    IF its_key IS DISTINCT FROM (TABLE ingest.offer_key) THEN
        RAISE insufficient_privilege USING MESSAGE = 'Read the view ingest.offers instead.';
    END IF;
    RETURN QUERY SELECT * FROM ingest._compared_offer WHERE (match_id, lone_id, product_id) = (its_match_id, its_lone_id, its_id);
END
$$;

CREATE SEQUENCE ingest.row_id
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;

CREATE TABLE ingest.price_row (
    id bigint DEFAULT nextval('ingest.row_id'::regclass) NOT NULL,
    fingerprint bigint,
    sweep_id bigint,
    changed_at timestamp with time zone DEFAULT now() NOT NULL,
    last_confirmed_at timestamp with time zone,
    partition_id integer NOT NULL,
    missed_sweeps integer DEFAULT 0 NOT NULL,
    is_active boolean DEFAULT true NOT NULL,
    sku text NOT NULL,
    price_type text NOT NULL,
    amount numeric,
    amount_text text,
    currency text,
    on_request boolean NOT NULL,
    vat_included boolean,
    unit text,
    min_quantity numeric,
    vat_rate numeric,
    pack_size numeric,
    order_multiple numeric,
    terms jsonb
)
WITH (fillfactor='90');

CREATE FUNCTION ingest.describe_price(r ingest.price_row) RETURNS ingest.change_values
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    AS $$
    SELECT ROW(
        r.price_type, NULL, r.is_active, NULL, NULL, NULL, NULL, NULL,
        r.amount, r.amount_text, r.currency, r.on_request, r.vat_included, r.vat_rate, r.min_quantity,
        NULL, NULL, NULL, r.unit, r.pack_size, r.order_multiple
    )::ingest.change_values
$$;

CREATE TABLE ingest.product_row (
    id bigint DEFAULT nextval('ingest.row_id'::regclass) NOT NULL,
    fingerprint bigint,
    sweep_id bigint,
    changed_at timestamp with time zone DEFAULT now() NOT NULL,
    last_confirmed_at timestamp with time zone,
    partition_id integer NOT NULL,
    missed_sweeps integer DEFAULT 0 NOT NULL,
    is_active boolean DEFAULT true NOT NULL,
    sku text NOT NULL,
    name text,
    brand text,
    article text,
    barcode text,
    unit text,
    attributes jsonb NOT NULL,
    pack_size numeric,
    order_multiple numeric
);

CREATE FUNCTION ingest.describe_product(r ingest.product_row) RETURNS ingest.change_values
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    AS $$
    SELECT ROW(
        NULL, NULL, r.is_active, r.name, r.brand, r.article, r.barcode, r.attributes,
        NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, r.unit, r.pack_size, r.order_multiple
    )::ingest.change_values
$$;

CREATE FUNCTION ingest.describe_removal(was ingest.change_values) RETURNS ingest.change_values
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    AS $$
    SELECT ROW(
        was.price_type, was.warehouse, NULL, NULL, NULL, NULL, NULL, NULL,
        NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL
    )::ingest.change_values
$$;

CREATE TABLE ingest.stock_row (
    id bigint DEFAULT nextval('ingest.row_id'::regclass) NOT NULL,
    fingerprint bigint,
    sweep_id bigint,
    changed_at timestamp with time zone DEFAULT now() NOT NULL,
    last_confirmed_at timestamp with time zone,
    partition_id integer NOT NULL,
    missed_sweeps integer DEFAULT 0 NOT NULL,
    is_active boolean DEFAULT true NOT NULL,
    sku text NOT NULL,
    warehouse text NOT NULL,
    quantity numeric,
    quantity_text text,
    unit text,
    warehouse_name text
)
WITH (fillfactor='80');

CREATE FUNCTION ingest.describe_stock(r ingest.stock_row) RETURNS ingest.change_values
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    AS $$
    SELECT ROW(
        NULL, nullif(r.warehouse, ''), r.is_active, NULL, NULL, NULL, NULL, NULL,
        NULL, NULL, NULL, NULL, NULL, NULL, NULL, r.quantity, r.quantity_text, r.warehouse_name, r.unit, NULL, NULL
    )::ingest.change_values
$$;

CREATE FUNCTION ingest.find_acceptance(subject_id bigint, buyer_inn text) RETURNS timestamp with time zone
    LANGUAGE sql STABLE
    SET jit TO 'off'
    AS $$
    WITH delivered AS NOT MATERIALIZED (
        SELECT code_id, (
            SELECT min(valid_from) FROM ingest.marking_state state
            WHERE code_id = code.code_id AND owner_inn = buyer_inn AND NOT EXISTS (
                SELECT FROM ingest.marking_state
                WHERE code_id = code.code_id AND lifecycle_num > state.lifecycle_num AND valid_from < first_imported_at
            )
        ) AS owned_at
        FROM ingest.list_delivered_codes(subject_id) AS code
        WHERE stands
    )
    SELECT max(owned_at) FROM delivered
    WHERE (
        SELECT true FROM delivered awaited
        WHERE owned_at IS NULL AND (
            SELECT is_tracked AND coalesce(status, '') NOT LIKE 'DISAGGREGAT%' FROM ingest.marking_codes
            WHERE cis = (SELECT cis FROM ingest.marking_code WHERE code_id = awaited.code_id)
        )
        LIMIT 1
    ) IS NULL
$$;

CREATE FUNCTION ingest.fold_text(text) RETURNS text
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    AS $_$
    SELECT CASE WHEN octet_length($1) = length($1) THEN replace(upper($1 COLLATE "C"), ' ', '')
                ELSE translate(
                    upper($1 COLLATE "C"),
                    E'абвгдеёжзийклмнопрстуфхцчшщъыьэюяАВЕЁКМНОРСТХ\u2010\u2011\u2013\u2014 \u00A0',
                    'AБBГДEEЖЗИЙKЛMHOПPCTУФXЦЧШЩЪЫЬЭЮЯABEEKMHOPCTX----'
                ) END
$_$;

CREATE FUNCTION ingest.forget_rematched_offers() RETURNS trigger
    LANGUAGE plpgsql
    AS $_$
BEGIN
    -- EXECUTE plans anew, so a plan that was made for an empty table is never used on a full one.
    EXECUTE 'DELETE FROM ingest.kept_offer WHERE match_id = ANY($1)' USING ARRAY(SELECT match_id FROM written);
    RETURN NULL;
END
$_$;

CREATE FUNCTION ingest.format_field(row_values ingest.change_values, field text) RETURNS text
    LANGUAGE sql STABLE PARALLEL SAFE
    AS $$
    SELECT CASE WHEN row_values.is_active THEN coalesce(to_jsonb(row_values) ->> field, to_jsonb(row_values) ->> (field || '_text')) END
$$;

CREATE FUNCTION ingest.has_condition(price_type text) RETURNS boolean
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    AS $_$
    SELECT $1 ~ '[0-9]' AND $1 ~ '((^|[^A-Za-zА-Яа-я])([оО][тТ]|[вВ]ід|[сС]выше|[бБ]олее|[fF]rom|[oO]ver|[aA]b)|>=?|≥)[ _]*[$€]?[0-9]|[0-9]\+'
$_$;

CREATE FUNCTION ingest.identify_database() RETURNS text
    LANGUAGE sql STABLE
    AS $$
    SELECT concat_ws('/', system_identifier, d.oid, 'ingest.change_head'::regclass::oid)
    FROM pg_control_system(), pg_database d WHERE datname = current_database()
$$;

CREATE FUNCTION ingest.is_retired(commerce_id integer, product_sku text) RETURNS boolean
    LANGUAGE plpgsql STABLE
    AS $$
BEGIN
    RETURN EXISTS (
        SELECT FROM ingest.product_row
        WHERE sku = product_sku COLLATE "default" AND NOT is_active AND partition_id = (
            SELECT partition_id FROM ingest.partition
            WHERE kind = 'catalog' AND (source, credential) = (SELECT source, credential FROM ingest.partition WHERE partition_id = commerce_id)
        )
    );
END
$$;

CREATE FUNCTION ingest.list_changed_catalogs() RETURNS SETOF integer
    LANGUAGE sql STABLE SECURITY DEFINER ROWS 10 PARALLEL SAFE
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET jit TO 'off'
    AS $$
    SELECT partition_id FROM ingest._changed_catalog
$$;

CREATE FUNCTION ingest.list_delivered_codes(subject_id bigint) RETURNS TABLE(import_id bigint, code_id bigint, stands boolean, first_imported_at timestamp with time zone)
    LANGUAGE sql STABLE
    AS $$
    WITH related AS (SELECT * FROM ingest.list_related_documents(subject_id)),
    -- By code, the last UKD to say that it was there before. As a join, the planner would take it for a few rows, and loop.
    taken AS MATERIALIZED (
        SELECT jsonb_object_agg(code_id, place ORDER BY place) AS places
        FROM related JOIN ingest.marking_invoice_line USING (import_id)
        CROSS JOIN jsonb_object_keys(codes_before) AS before (cis)
        CROSS JOIN LATERAL (SELECT code_id FROM ingest.marking_code WHERE cis = before.cis COLLATE "C" OFFSET 0) AS code
        WHERE NOT is_replaced
    )
    SELECT import_id, code_id,
           NOT is_replaced AND (is_listed OR is_last) AND place >= coalesce(((TABLE taken) -> code_id::text)::bigint, 0),
           first_imported_at
    FROM (SELECT related.*, is_listed, unnest(code_ids) AS code_id FROM related JOIN ingest.marking_import_part USING (import_id)) AS member
$$;

CREATE FUNCTION ingest.list_related_documents(subject_id bigint) RETURNS TABLE(import_id bigint, kind text, place bigint, is_replaced boolean, is_last boolean, first_imported_at timestamp with time zone)
    LANGUAGE sql STABLE ROWS 2
    AS $$
    SELECT other.import_id, other.kind, row_number() OVER in_turn,
           lead(true, 1, false) OVER (
               PARTITION BY other.kind, other.document_number, other.document_date ORDER BY coalesce(other.revision, 0), other.import_id
           ),
           lead(false, 1, true) OVER in_turn, min(other.imported_at) OVER ()
    FROM ingest.marking_import own
    JOIN ingest.marking_import other
        ON other.import_id = own.import_id OR other.upds && own.upds AND other.seller_inn IS NOT DISTINCT FROM own.seller_inn
    WHERE own.import_id = subject_id
    WINDOW in_turn AS (ORDER BY other.kind = 'ukd', other.document_date, coalesce(other.revision, 0), other.import_id)
$$;

CREATE FUNCTION ingest.list_rows(entity text) RETURNS TABLE(id bigint, partition_id integer, sku text, part text, min_quantity numeric, is_active boolean, fingerprint bigint, sweep_id bigint, changed_at timestamp with time zone, last_confirmed_at timestamp with time zone, missed_sweeps integer, row_values ingest.change_values)
    LANGUAGE sql STABLE
    AS $$
    SELECT id, partition_id, sku, '', NULL::numeric, is_active, fingerprint, sweep_id, changed_at, last_confirmed_at,
           missed_sweeps, ingest.describe_product(r)
    FROM ingest.product_row r WHERE entity = 'product'
    UNION ALL
    SELECT id, partition_id, sku, price_type, min_quantity, is_active, fingerprint, sweep_id, changed_at, last_confirmed_at,
           missed_sweeps, ingest.describe_price(r)
    FROM ingest.price_row r WHERE entity = 'price'
    UNION ALL
    SELECT id, partition_id, sku, warehouse, NULL, is_active, fingerprint, sweep_id, changed_at, last_confirmed_at,
           missed_sweeps, ingest.describe_stock(r)
    FROM ingest.stock_row r WHERE entity = 'stock'
$$;

CREATE FUNCTION ingest.list_rows_in_sweep(entity text, sweep bigint) RETURNS TABLE(id bigint, partition_id integer, sku text, part text, is_active boolean, is_touched boolean, changed_at timestamp with time zone, first_values ingest.change_values)
    LANGUAGE sql STABLE
    AS $$
    SELECT id, partition_id, sku, part, is_active, (sweep_id = sweep) IS TRUE, changed_at,
           CASE WHEN sweep_id = sweep
                THEN (
                    -- OFFSET 0 keeps it off the index by time, in which a whole batch has one key.
                    SELECT v.row_values FROM (SELECT * FROM ingest.list_versions(entity, r.id, r.row_values) OFFSET 0) AS v
                    WHERE valid_to = r.changed_at
                )
                ELSE row_values END
    FROM ingest.list_rows(entity) r
$$;

CREATE FUNCTION ingest.list_shown() RETURNS TABLE(entity text, kind text, source text, credential text, sku text, row_values ingest.change_values)
    LANGUAGE sql STABLE
    AS $$
    SELECT 'product', 'catalog', source, credential, sku, CAST(ROW(
        NULL, NULL, is_active, name, brand, article, barcode, attributes, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL,
        unit, pack_size, order_multiple
    ) AS ingest.change_values) FROM ingest.products
    UNION ALL
    SELECT 'price', 'commerce', source, credential, sku, CAST(ROW(
        price_type, NULL, true, NULL, NULL, NULL, NULL, NULL, amount, amount_text, currency, on_request, vat_included, vat_rate, min_quantity,
        NULL, NULL, NULL, unit, pack_size, order_multiple
    ) AS ingest.change_values) FROM ingest.prices
    UNION ALL
    SELECT 'stock', 'commerce', source, credential, sku, CAST(ROW(
        NULL, warehouse, true, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, quantity, quantity_text, warehouse_name,
        unit, NULL, NULL
    ) AS ingest.change_values) FROM ingest.stock
$$;

CREATE FUNCTION ingest.list_traits(brand text, article text, attributes jsonb, prefix_lengths integer[], attribute_paths jsonpath[]) RETURNS text[]
    LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE
    AS $$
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

CREATE FUNCTION ingest.list_unmatched_products(at_most bigint) RETURNS SETOF bigint
    LANGUAGE sql STABLE SECURITY DEFINER ROWS 100 PARALLEL SAFE
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET jit TO 'off'
    AS $$
    (SELECT DISTINCT unnest(changed_ids) FROM ingest.match_backlog LIMIT at_most)
    UNION
    (
        SELECT id FROM ingest.product_row p
        WHERE id BETWEEN (SELECT min(first_id) FROM ingest.match_backlog) AND (SELECT max(id) FROM ingest.product_row)
          AND is_active AND NOT EXISTS (SELECT FROM ingest.product_match m WHERE m.id = p.id OFFSET 0)
        LIMIT at_most
    )
$$;

CREATE FUNCTION ingest.list_unsettled_matches() RETURNS SETOF bigint
    LANGUAGE sql STABLE SECURITY DEFINER ROWS 100 PARALLEL SAFE
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET jit TO 'off'
    AS $_$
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
$_$;

CREATE FUNCTION ingest.list_versions(entity text, row_id bigint, present ingest.change_values) RETURNS TABLE(valid_from timestamp with time zone, valid_to timestamp with time zone, row_values ingest.change_values)
    LANGUAGE sql STABLE
    AS $$
    SELECT valid_from, valid_to, ROW(
        NULL, NULL, is_active, name, brand, article, barcode, attributes,
        NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, unit, pack_size, order_multiple
    )::ingest.change_values
    FROM ingest.product_version WHERE entity = 'product' AND id = row_id
    UNION ALL
    SELECT valid_from, valid_to, ROW(
        present.price_type, NULL, is_active, NULL, NULL, NULL, NULL, NULL,
        amount, amount_text, currency, on_request, vat_included, vat_rate, present.min_quantity,
        NULL, NULL, NULL, unit, pack_size, order_multiple
    )::ingest.change_values
    FROM ingest.price_version WHERE entity = 'price' AND id = row_id
    UNION ALL
    SELECT valid_from, valid_to, ROW(
        NULL, present.warehouse, is_active, NULL, NULL, NULL, NULL, NULL,
        NULL, NULL, NULL, NULL, NULL, NULL, NULL, quantity, quantity_text, warehouse_name, unit, NULL, NULL
    )::ingest.change_values
    FROM ingest.stock_version WHERE entity = 'stock' AND id = row_id
$$;

CREATE FUNCTION ingest.list_words(text) RETURNS text[]
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
    AS $_$
    SELECT array_remove(regexp_split_to_array(
        translate(lower($1 COLLATE "C"), 'АБВГДЕЁЖЗИЙКЛМНОПРСТУФХЦЧШЩЪЫЬЭЮЯёІЇЄҐ', 'абвгдеежзийклмнопрстуфхцчшщъыьэюяеіїєґ'),
        '[^a-z\u00C0-\u1FFF]+'
    ), '')
$_$;

CREATE FUNCTION ingest.list_written_skus() RETURNS SETOF text
    LANGUAGE sql STABLE SECURITY DEFINER ROWS 100 PARALLEL SAFE
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET jit TO 'off'
    AS $$
    SELECT unnest(skus) FROM ingest.offer_backlog WHERE partition_id NOT IN (TABLE ingest._rewritten_partition)
$$;

CREATE FUNCTION ingest.lock_feed() RETURNS bigint
    LANGUAGE plpgsql
    AS $$
DECLARE
    last_id bigint;
    resumed_at bigint;
BEGIN
    PERFORM set_config('idle_in_transaction_session_timeout', '30s', true);
    SELECT last_change_id INTO STRICT last_id FROM ingest.change_head FOR UPDATE;
    IF EXISTS (SELECT FROM ingest.change_identity WHERE identity = ingest.identify_database()) THEN
        RETURN last_id;
    END IF;
    DELETE FROM ingest.change_identity;
    INSERT INTO ingest.change_identity SELECT ingest.identify_database();
    resumed_at := greatest(last_id + 1, extract(epoch FROM clock_timestamp()) * 1000000);
    UPDATE ingest.change_head
    SET last_change_id = resumed_at, lost_change_ids = lost_change_ids + multirange(int8range(last_id + 1, resumed_at));
    RETURN resumed_at;
END
$$;

CREATE FUNCTION ingest.make_article_key(text) RETURNS text
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    AS $_$
    SELECT nullif(left(ltrim(
        CASE WHEN octet_length($1) = length($1) THEN translate(upper($1 COLLATE "C"), E'- ._/,"''\t\n\r', '')
             ELSE translate(
                 upper($1 COLLATE "C"),
                 E'абвгдеёжзийклмнопрстуфхцчшщъыьэюяАВЕЁКМНОРСТХ×- ._/,"''\t\n\r«»\u00A0\u2010\u2011\u2013\u2014\u2212',
                 'AБBГДEEЖЗИЙKЛMHOПPCTУФXЦЧШЩЪЫЬЭЮЯABEEKMHOPCTXX'
             ) END, '0'), 200), '')
$_$;

CREATE FUNCTION ingest.make_barcode_key(text) RETURNS text
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    AS $_$
    SELECT CASE WHEN octet_length($1) BETWEEN 8 AND 14 AND ltrim($1, '0123456789') = '' AND ltrim($1, left($1, 1)) <> ''
                THEN lpad($1, 14, '0') END
$_$;

CREATE FUNCTION ingest.make_trait(aspect text, value text) RETURNS text
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    AS $$
    SELECT left(aspect || '=' || CASE aspect WHEN 'brand' THEN translate(ingest.fold_text(value), '-_.,"''«»', '') ELSE ingest.fold_text(value) END, 500)
$$;

CREATE FUNCTION ingest.measure_unit(unit text, pack_size numeric, product_unit text, product_pack_size numeric) RETURNS jsonb
    LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE
    AS $$
DECLARE
    own jsonb := ingest.read_unit(coalesce(unit, product_unit));
    usual jsonb := CASE WHEN unit <> product_unit THEN ingest.read_unit(product_unit) ELSE own END;
    size numeric := coalesce(pack_size, CASE WHEN own IS NOT DISTINCT FROM usual THEN product_pack_size END);
BEGIN
    IF pack_size <> 1 AND own -> 0 <> usual -> 0 AND usual ->> 1 IS NOT NULL THEN
        RETURN jsonb_build_array(usual -> 0, pack_size * (usual -> 1)::numeric);
    END IF;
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

CREATE FUNCTION ingest.name_unit(text) RETURNS text
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
    AS $_$
    SELECT concat_ws(' × ', nullif(unit ->> 1, '1'), unit ->> 0) FROM ingest.read_unit($1) AS unit
$_$;

CREATE FUNCTION ingest.normalize_key(text) RETURNS text
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    AS $_$
    SELECT nullif(regexp_replace(
        translate(
            upper($1),
            'абвгдеёжзийклмнопрстуфхцчшщъыьэюяАВЕЁКМНОРСТХ, -_"''«»–—' || chr(160),
            'AБBГДEEЖЗИЙKЛMHOПPCTУФXЦЧШЩЪЫЬЭЮЯABEEKMHOPCTX.'
        ),
        '(?<![0-9])\.|\.(?![0-9])', '', 'g'
    ), '')
$_$;

CREATE FUNCTION ingest.normalize_unit(text) RETURNS text
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    AS $_$
    SELECT nullif(ltrim(translate(
        lower($1 COLLATE "C"), E'АБВГДЕЁЖЗИЙКЛМНОПРСТУФХЦЧШЩЪЫЬЭЮЯ²³. \u00A0', 'абвгдеёжзийклмнопрстуфхцчшщъыьэюя23'
    ), '0'), '')
$_$;

CREATE FUNCTION ingest.note_bygone_quarantine() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    INSERT INTO ingest.offer_backlog
    SELECT partition_id, array_agg(sku) FROM ingest.quarantined_record
    WHERE partition_id = NEW.partition_id AND sweep_id < NEW.sweep_id AND sku IS NOT NULL
    GROUP BY partition_id;
    RETURN NULL;
END
$$;

CREATE FUNCTION ingest.note_changed_products() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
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

CREATE FUNCTION ingest.note_deleted_products() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    INSERT INTO ingest.match_backlog (changed_ids) SELECT array_agg(id) FROM old_rows HAVING count(*) > 0;
    RETURN NULL;
END
$$;

CREATE FUNCTION ingest.note_intake() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    INSERT INTO ingest.product_intake (partition_id, first_id, last_id) SELECT partition_id, min(id), max(id) FROM new_rows GROUP BY 1;
    RETURN NULL;
END
$$;

CREATE FUNCTION ingest.note_new_products() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    INSERT INTO ingest.match_backlog (first_id) SELECT min(id) FROM new_rows HAVING count(*) > 0;
    RETURN NULL;
END
$$;

CREATE FUNCTION ingest.note_products_to_index() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    IF TG_OP = 'INSERT' THEN
        INSERT INTO ingest.search_backlog (new_ids) SELECT int8range(min(id), max(id), '[]') FROM new_rows HAVING count(*) > 0;
    ELSIF TG_OP = 'DELETE' THEN
        INSERT INTO ingest.search_backlog (changed_ids) SELECT array_agg(id) FROM old_rows HAVING count(*) > 0;
    ELSE
        INSERT INTO ingest.search_backlog (changed_ids)
        SELECT array_agg(id)
        FROM (
            SELECT id, partition_id, name, brand, article, is_active FROM old_rows
            EXCEPT
            SELECT id, partition_id, name, brand, article, is_active FROM new_rows
        ) AS changed
        HAVING count(*) > 0;
    END IF;
    RETURN NULL;
END
$$;

CREATE FUNCTION ingest.note_repricing() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    -- EXECUTE plans anew, so a plan that was made for an empty table is never used on a full one.
    EXECUTE 'INSERT INTO ingest.repricing
             SELECT partition_id, valid_to FROM (TABLE new_rows LIMIT 1) AS first JOIN ingest.price_row USING (id)
             ON CONFLICT DO NOTHING';
    RETURN NULL;
END
$$;

CREATE FUNCTION ingest.note_written_skus() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    INSERT INTO ingest.offer_backlog SELECT partition_id, array_agg(sku) FROM written WHERE sku IS NOT NULL GROUP BY partition_id;
    RETURN NULL;
END
$$;

CREATE FUNCTION ingest.partition_locks() RETURNS TABLE(partition_id integer, pid integer, run_id text)
    LANGUAGE sql ROWS 10
    AS $$
    SELECT l.objid::integer, l.pid, a.application_name
    FROM pg_locks l
    JOIN pg_stat_activity a USING (pid)
    WHERE l.locktype = 'advisory' AND l.granted AND l.classid = 1768843109 AND l.objsubid = 2
      AND l.database = (SELECT oid FROM pg_database WHERE datname = current_database())
$$;

CREATE FUNCTION ingest.rank_price_type(text) RETURNS integer
    LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE
    AS $_$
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
$_$;

CREATE FUNCTION ingest.read_availability(text) RETURNS boolean
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
    AS $_$
    SELECT CASE
        WHEN ingest.read_least_quantity($1) > 0 THEN true
        WHEN ingest.normalize_unit($1) ~ '^(in_?stock|available|limited_availability|yes|true|many|да|есть|(есть)?вналичии|наскладе|много|мало|достаточно|\++)$' THEN true
        WHEN ingest.normalize_unit($1) ~ '^(out_?of_?stock|unavailable|sold_?out|pre_?order|(on_?)?back_?order|no|false|нет|нетвналичии|нетнаскладе|отсутствует|подзаказ|ожидается)$' THEN false
    END
$_$;

CREATE FUNCTION ingest.read_currency(text) RETURNS text
    LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE
    AS $_$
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
$_$;

CREATE FUNCTION ingest.read_least_quantity(text) RETURNS numeric
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
    AS $_$
    SELECT CASE WHEN found[2] IS NULL OR found[1]::numeric < found[2]::numeric THEN found[1]::numeric END
    FROM regexp_replace(ingest.normalize_unit(regexp_replace($1, '\.(?=[0-9.])', ',', 'g')), '(шт|штук|pcs|м|m)$', '') AS words,
         coalesce(
             regexp_match(words, '^(?:>=?|≥|от|более|больше|свыше|over|morethan)([0-9]{1,15})$'),
             regexp_match(words, '^([0-9]{1,15})(?:\+|иболее|(?:-|–|,,+)([1-9][0-9]{0,14}))$')
         ) AS found
$_$;

CREATE FUNCTION ingest.read_unit(text) RETURNS jsonb
    LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE
    AS $_$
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
$_$;

CREATE FUNCTION ingest.recall_product(r ingest.product_row, moment timestamp with time zone) RETURNS TABLE(is_active boolean, unit text, pack_size numeric, valid_from timestamp with time zone)
    LANGUAGE sql STABLE
    AS $$
    SELECT r.is_active, r.unit, r.pack_size, r.changed_at WHERE r.changed_at < moment
    UNION ALL
    SELECT is_active, unit, pack_size, valid_from
    FROM (SELECT * FROM ingest.product_version WHERE id = r.id OFFSET 0) AS version
    WHERE r.changed_at >= moment AND valid_from < moment AND valid_to >= moment
$$;

CREATE FUNCTION ingest.sum_marking_tally() RETURNS TABLE(codes bigint, due_at timestamp with time zone, claimable_at timestamp with time zone, is_leased boolean, has_error boolean, queue text, vanished text, status text)
    LANGUAGE sql STABLE
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
    SELECT sum(codes), due_at, claimable_at, is_leased, has_error, queue, vanished, status
    FROM ingest.marking_tally
    WHERE id > (SELECT coalesce(max(id), 0) FROM ingest.marking_tally WHERE is_start)
    GROUP BY due_at, claimable_at, is_leased, has_error, queue, vanished, status
    HAVING sum(codes) <> 0
$$;

CREATE FUNCTION ingest.tally_marking_batch() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    INSERT INTO ingest.marking_tally (codes, due_at, claimable_at, is_leased, has_error, queue, vanished, status)
    SELECT sign * size, due_at, greatest(due_at, available_at), lease_id IS NOT NULL, error IS NOT NULL,
           queue, vanished, final_status
    FROM (SELECT -1 AS sign, OLD.* UNION ALL SELECT 1, NEW.*) AS batch
    WHERE size IS NOT NULL;
    RETURN NULL;
END
$$;

CREATE FUNCTION ingest.withdraw(entity text, was ingest.change_values, complete_stock text[]) RETURNS ingest.change_values
    LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE
    AS $$
BEGIN
    IF entity <> 'stock' OR (cardinality(complete_stock) = 0 OR coalesce(was.warehouse, '') = ANY(complete_stock)) IS NOT TRUE THEN
        was.is_active := false;
    ELSIF was.quantity IS DISTINCT FROM 0 THEN
        was.quantity := 0;
        was.quantity_text := NULL;
    END IF;
    RETURN was;
END
$$;

CREATE TABLE ingest.offer_backlog (
    partition_id integer NOT NULL,
    skus text[] NOT NULL
);
ALTER TABLE ONLY ingest.offer_backlog ALTER COLUMN skus SET STORAGE EXTERNAL;

CREATE VIEW ingest._rewritten_partition AS
 SELECT partition_id
   FROM ingest.offer_backlog
  GROUP BY partition_id
 HAVING (sum(pg_column_size(skus)) > 500000);

CREATE TABLE ingest.exchange_rate (
    to_currency text NOT NULL,
    currency text NOT NULL,
    valid_from timestamp with time zone NOT NULL,
    rate numeric,
    is_fetched boolean DEFAULT false NOT NULL
);

CREATE TABLE ingest.offer_terms (
    is_only_row boolean DEFAULT true NOT NULL,
    currency text,
    vat_rate numeric,
    departed_partitions integer[] DEFAULT '{}'::integer[] NOT NULL,
    rules jsonb NOT NULL,
    timezone text DEFAULT 'UTC'::text NOT NULL,
    max_rate_age_days numeric DEFAULT 30 NOT NULL,
    rates_from text,
    rates_asked_at timestamp with time zone,
    rates_failure text,
    moment timestamp with time zone,
    CONSTRAINT offer_terms_is_only_row_check CHECK (is_only_row)
);

CREATE TABLE ingest.partition (
    partition_id integer NOT NULL,
    source text NOT NULL,
    kind text NOT NULL,
    credential text NOT NULL,
    watched_since timestamp with time zone,
    confirmed_at timestamp with time zone,
    complete_stock text[],
    watched_cron text,
    owed_since timestamp with time zone,
    is_schedule_off boolean DEFAULT false NOT NULL,
    CONSTRAINT partition_kind_check CHECK ((kind = ANY (ARRAY['catalog'::text, 'commerce'::text])))
);

CREATE TABLE ingest.quarantined_record (
    partition_id integer NOT NULL,
    digest bigint NOT NULL,
    sweep_id bigint NOT NULL,
    listing text NOT NULL,
    sku text,
    reason text NOT NULL,
    payload jsonb NOT NULL,
    first_seen_at timestamp with time zone DEFAULT now() NOT NULL,
    last_seen_at timestamp with time zone DEFAULT now() NOT NULL,
    cause text NOT NULL,
    is_replayable boolean DEFAULT true NOT NULL,
    precedence bigint DEFAULT 0 NOT NULL,
    outdated text[] DEFAULT '{}'::text[] NOT NULL,
    is_repeat boolean DEFAULT false NOT NULL
);

CREATE TABLE ingest.source_terms (
    source text NOT NULL,
    is_own boolean DEFAULT false NOT NULL,
    is_file boolean DEFAULT false NOT NULL,
    vat_rate numeric,
    max_age_days numeric DEFAULT 30 NOT NULL,
    price_type text,
    doubt text,
    discounts_digest text,
    prefix_lengths integer[] DEFAULT '{}'::integer[] NOT NULL,
    attribute_paths jsonpath[] DEFAULT '{}'::jsonpath[] NOT NULL,
    turning_points timestamp with time zone[] DEFAULT '{}'::timestamp with time zone[] NOT NULL
);

CREATE TABLE ingest.staged_change (
    partition_id integer NOT NULL,
    is_held boolean NOT NULL,
    entity text NOT NULL,
    sku text NOT NULL,
    part text NOT NULL,
    min_quantity numeric,
    cause text NOT NULL,
    fingerprint bigint,
    new_values ingest.change_values NOT NULL,
    old_values ingest.change_values,
    reason text,
    field text,
    terms jsonb
);

CREATE TABLE ingest.swept_file (
    partition_id integer NOT NULL,
    name text NOT NULL,
    digest text NOT NULL,
    renewed_at timestamp with time zone NOT NULL,
    swept_at timestamp with time zone NOT NULL,
    skipped jsonb NOT NULL,
    stated_at timestamp with time zone,
    parts text[],
    unread_files integer DEFAULT 0 NOT NULL,
    progress jsonb,
    reread_at timestamp with time zone
);

CREATE VIEW ingest._source_state AS
 SELECT partition_id,
    commerce_id,
    source,
    credential,
    confirmed_at,
    complete_stock,
    is_listed,
    is_configured,
    is_own,
    vat_rate,
    default_vat_rate,
    price_type,
    max_age,
    doubt,
    discounts_digest,
    prefix_lengths,
    attribute_paths,
    turning_points,
    currency,
    rates,
    timezone,
    moment,
    file_date,
    publishes_stock,
    has_staged,
    has_quarantined,
    concat_ws('|'::text, ROW(source, commerce_id, complete_stock, is_listed, is_configured, is_own, vat_rate, default_vat_rate, price_type, doubt), ROW(currency, rates, timezone, discounts_digest, width_bucket(moment, turning_points), publishes_stock, (file_date IS NULL)), ROW(
        CASE
            WHEN (file_date < (moment - max_age)) THEN EXTRACT(epoch FROM file_date)
            ELSE NULL::numeric
        END,
        CASE
            WHEN (confirmed_at < (moment - max_age)) THEN EXTRACT(epoch FROM confirmed_at)
            ELSE NULL::numeric
        END), EXTRACT(epoch FROM max_age), (confirmed_at IS NULL)) AS basis
   FROM ( SELECT c.partition_id,
            s.partition_id AS commerce_id,
            c.source,
            c.credential,
            s.confirmed_at,
            s.complete_stock,
            (c.partition_id <> ALL (t.departed_partitions)) AS is_listed,
            (NOT (ARRAY[c.partition_id, s.partition_id] && t.departed_partitions)) AS is_configured,
            (own.is_own IS TRUE) AS is_own,
            own.vat_rate,
            t.vat_rate AS default_vat_rate,
            ingest.fold_text(own.price_type) AS price_type,
            ((COALESCE(own.max_age_days, (30)::numeric))::double precision * '1 day'::interval) AS max_age,
            COALESCE(own.doubt,
                CASE
                    WHEN (own.is_file AND (f.partition_id IS NULL) AND (s.confirmed_at IS NULL) AND (s.partition_id IS NOT NULL)) THEN 'its price list has not been read to its end'::text
                    ELSE NULL::text
                END) AS doubt,
            own.discounts_digest,
            own.prefix_lengths,
            own.attribute_paths,
            own.turning_points,
            t.currency,
            t.rates,
            t.timezone,
            t.moment,
            COALESCE(f.stated_at, f.renewed_at) AS file_date,
            ((s.complete_stock IS NOT NULL) OR (( SELECT true
                   FROM ingest.stock_row
                  WHERE (stock_row.partition_id = s.partition_id)
                  ORDER BY stock_row.sku USING ~<~ NULLS LAST
                 LIMIT 1) IS TRUE)) AS publishes_stock,
            (( SELECT true
                   FROM ingest.staged_change
                  WHERE (staged_change.partition_id = ANY (ARRAY[c.partition_id, s.partition_id]))
                  ORDER BY staged_change.partition_id
                 LIMIT 1) IS TRUE) AS has_staged,
            (( SELECT true
                   FROM ingest.quarantined_record
                  WHERE (quarantined_record.partition_id = ANY (ARRAY[c.partition_id, s.partition_id]))
                  ORDER BY quarantined_record.partition_id
                 LIMIT 1) IS TRUE) AS has_quarantined
           FROM ((((ingest.partition c
             LEFT JOIN ingest.partition s ON (((s.source = c.source) AND (s.kind = 'commerce'::text) AND (s.credential = c.credential))))
             LEFT JOIN ingest.source_terms own ON ((own.source = c.source)))
             LEFT JOIN ingest.swept_file f ON ((f.partition_id = s.partition_id)))
             CROSS JOIN ( SELECT offer_terms.currency,
                    offer_terms.vat_rate,
                    offer_terms.departed_partitions,
                    offer_terms.timezone,
                    COALESCE(offer_terms.moment, now()) AS moment,
                    ( SELECT jsonb_object_agg(latest.currency, jsonb_build_array(latest.rate, ((latest.valid_from AT TIME ZONE offer_terms.timezone))::date, (latest.valid_from < (COALESCE(offer_terms.moment, now()) - ((offer_terms.max_rate_age_days)::double precision * '1 day'::interval))))) AS jsonb_object_agg
                           FROM ( SELECT DISTINCT ON (exchange_rate.currency) exchange_rate.to_currency,
                                    exchange_rate.currency,
                                    exchange_rate.valid_from,
                                    exchange_rate.rate,
                                    exchange_rate.is_fetched
                                   FROM ingest.exchange_rate
                                  WHERE ((exchange_rate.to_currency = offer_terms.currency) AND (exchange_rate.valid_from <= COALESCE(offer_terms.moment, now())))
                                  ORDER BY exchange_rate.currency DESC, exchange_rate.valid_from DESC) latest
                          WHERE (latest.rate IS NOT NULL)) AS rates
                   FROM ingest.offer_terms
                 LIMIT 1) t)
          WHERE (c.kind = 'catalog'::text)
         OFFSET 0) state;

CREATE TABLE ingest.kept_basis (
    partition_id integer NOT NULL,
    basis text NOT NULL
);

CREATE VIEW ingest._changed_catalog AS
 SELECT partition_id,
    (state.basis IS DISTINCT FROM kept.basis) AS has_new_basis,
    state.basis
   FROM (ingest._source_state state
     FULL JOIN ingest.kept_basis kept USING (partition_id))
  WHERE ((state.basis IS DISTINCT FROM kept.basis) OR (ARRAY[state.partition_id, state.commerce_id] && ARRAY( SELECT _rewritten_partition.partition_id
           FROM ingest._rewritten_partition)));

CREATE TABLE ingest.discount (
    source text NOT NULL,
    precedence integer NOT NULL,
    place text NOT NULL,
    percent numeric NOT NULL,
    period tstzrange NOT NULL,
    traits text[] NOT NULL
);

CREATE SEQUENCE ingest.match_id
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;

CREATE TABLE ingest.price_version (
    id bigint NOT NULL,
    valid_from timestamp with time zone NOT NULL,
    valid_to timestamp with time zone NOT NULL,
    is_active boolean NOT NULL,
    amount numeric,
    amount_text text,
    currency text,
    on_request boolean NOT NULL,
    vat_included boolean,
    unit text,
    vat_rate numeric,
    pack_size numeric,
    order_multiple numeric,
    terms jsonb
);

CREATE TABLE ingest.product_match (
    id bigint NOT NULL,
    match_id bigint DEFAULT nextval('ingest.match_id'::regclass) NOT NULL,
    identified_at timestamp with time zone DEFAULT now() NOT NULL,
    partition_id integer NOT NULL,
    sku text NOT NULL,
    brand text,
    article text,
    barcode text,
    article_key text COLLATE pg_catalog."C",
    barcode_key text COLLATE pg_catalog."C",
    reason text,
    near_misses jsonb,
    doubt text,
    rests_on_name boolean DEFAULT false NOT NULL
);

CREATE TABLE ingest.product_version (
    id bigint NOT NULL,
    valid_from timestamp with time zone NOT NULL,
    valid_to timestamp with time zone NOT NULL,
    is_active boolean NOT NULL,
    name text,
    brand text,
    article text,
    barcode text,
    unit text,
    attributes jsonb NOT NULL,
    pack_size numeric,
    order_multiple numeric
);

CREATE TABLE ingest.sweep (
    sweep_id bigint NOT NULL,
    partition_id integer NOT NULL,
    state text DEFAULT 'running'::text NOT NULL,
    is_full boolean NOT NULL,
    settings jsonb NOT NULL,
    first_row_id bigint DEFAULT nextval('ingest.row_id'::regclass) NOT NULL,
    run_id text NOT NULL,
    stale_threshold_seconds integer NOT NULL,
    started_at timestamp with time zone DEFAULT now() NOT NULL,
    updated_at timestamp with time zone DEFAULT now() NOT NULL,
    finished_at timestamp with time zone,
    not_before timestamp with time zone,
    message text,
    restart_reason text,
    resumes integer DEFAULT 0 NOT NULL,
    resumed_from integer,
    pages integer DEFAULT 0 NOT NULL,
    records bigint DEFAULT 0 NOT NULL,
    added bigint DEFAULT 0 NOT NULL,
    changed bigint DEFAULT 0 NOT NULL,
    retired bigint DEFAULT 0 NOT NULL,
    quarantined bigint DEFAULT 0 NOT NULL,
    duplicates bigint DEFAULT 0 NOT NULL,
    expected_records bigint,
    total_change text,
    watermark text,
    waiting_for text,
    run_started_at timestamp with time zone DEFAULT now() NOT NULL,
    records_before_run bigint DEFAULT 0 NOT NULL,
    shortfall text,
    caveat text,
    skipped_parents bigint DEFAULT 0 NOT NULL,
    evidence jsonb,
    missing bigint,
    active_seconds double precision DEFAULT 0,
    counts jsonb DEFAULT jsonb_build_object(),
    held bigint DEFAULT 0 NOT NULL,
    verdict text,
    ends_line boolean,
    arrival text,
    looked_at timestamp with time zone,
    CONSTRAINT sweep_check CHECK (((finished_at IS NOT NULL) = (state = ANY (ARRAY['complete'::text, 'expired'::text, 'abandoned'::text])))),
    CONSTRAINT sweep_state_check CHECK ((state = ANY (ARRAY['running'::text, 'paused'::text, 'failed'::text, 'interrupted'::text, 'cancelled'::text, 'complete'::text, 'expired'::text, 'abandoned'::text]))),
    CONSTRAINT sweep_verdict_check CHECK ((verdict = ANY (ARRAY['held'::text, 'approved'::text, 'rejected'::text, 'undone'::text])))
);

CREATE VIEW ingest._priced_product AS
 SELECT p.id AS product_id,
    p.partition_id,
    p.sku,
    p.unit AS product_unit,
    p.pack_size AS product_pack_size,
    s.source,
    s.commerce_id,
    s.complete_stock,
    s.publishes_stock,
    s.is_own,
    s.is_configured,
        CASE
            WHEN (r.id IS NULL) THEN s.is_listed
            ELSE s.is_configured
        END AS is_listed,
    r.price_type,
    r.min_quantity,
    r.currency,
    r.vat_included,
    r.on_request,
    r.changed_at,
    r.last_confirmed_at,
    ((r.terms ->> 'steps_from'::text))::numeric AS steps_from,
    COALESCE(r.unit, p.unit) AS unit,
    COALESCE(r.order_multiple, p.order_multiple) AS order_multiple,
    known.confirmed_at,
    LEAST(known.confirmed_at,
        CASE
            WHEN (r.id IS NOT NULL) THEN s.file_date
            ELSE NULL::timestamp with time zone
        END) AS as_of,
    r.amount AS list_amount,
    factor.discount_percent,
    paid.amount,
        CASE
            WHEN (NOT r.vat_included) THEN known.vat_rate
            ELSE NULL::numeric
        END AS vat_rate,
        CASE
            WHEN (known.rate IS NOT NULL) THEN factor.exchange
            ELSE NULL::numeric
        END AS exchange_rate,
    ((known.rate ->> 1))::date AS rate_date,
    factor.base_units,
    (known.measure ->> 0) AS base_unit,
        CASE
            WHEN (num_nulls(factor.vat, factor.exchange) = 0) THEN lowest.price
            ELSE NULL::numeric
        END AS unit_price,
    COALESCE(s.currency, code.currency) AS unit_currency,
    lowest.price AS least_unit_price,
        CASE
            WHEN ((factor.exchange IS NULL) OR (s.currency IS NULL)) THEN code.currency
            ELSE s.currency
        END AS least_currency,
    (factor.vat IS NOT NULL) AS is_vat_counted,
    factor.price_rank,
    known.is_named,
        CASE
            WHEN (COALESCE(r.amount, (0)::numeric) = (0)::numeric) THEN 'it has no price'::text
            WHEN ((known.measure IS NULL) AND (COALESCE(r.unit, p.unit) IS NULL)) THEN 'its price has no unit'::text
            WHEN (known.measure IS NULL) THEN format('it is not known how much one "%s" holds (pack_size)'::text, COALESCE(r.unit, p.unit))
            WHEN (code.currency IS NULL) THEN 'its price has no currency'::text
            WHEN (factor.price_rank = 4) THEN format('"%s" is no purchase price'::text, r.price_type)
            WHEN ((factor.vat IS NULL) AND (r.vat_included IS NULL)) THEN 'it is not known whether its price includes VAT'::text
            WHEN (factor.vat IS NULL) THEN 'its price is without VAT, and no vat_rate is given'::text
            WHEN (factor.exchange IS NULL) THEN format('no exchange rate is given for %s'::text, code.currency)
            ELSE NULL::text
        END AS caveat,
    ((r.min_quantity IS NULL) OR (NOT (EXISTS ( SELECT
           FROM ingest.price_row smaller
          WHERE (((smaller.partition_id = s.commerce_id) AND (smaller.sku = p.sku) AND (smaller.price_type = r.price_type)) AND smaller.is_active AND (COALESCE(smaller.min_quantity, ('-1'::integer)::numeric) < r.min_quantity))
         OFFSET 0)))) AS is_first_break,
        CASE
            WHEN (verdict.void IS NOT NULL) THEN 'void'::text
            WHEN (verdict.doubt IS NOT NULL) THEN 'in doubt'::text
            ELSE 'sound'::text
        END AS standing,
    COALESCE(verdict.void, verdict.doubt) AS doubt,
    LEAST(
        CASE
            WHEN (known.starts_at > s.moment) THEN known.starts_at
            ELSE NULL::timestamp with time zone
        END,
        CASE
            WHEN (known.ends_at > s.moment) THEN known.ends_at
            ELSE NULL::timestamp with time zone
        END,
        CASE
            WHEN ((known.confirmed_at + s.max_age) > s.moment) THEN (known.confirmed_at + s.max_age)
            ELSE NULL::timestamp with time zone
        END, (known.earlier_until + '7 days'::interval), 'infinity'::timestamp with time zone) AS valid_until
   FROM (((((((((ingest.product_row p
     CROSS JOIN LATERAL ( WITH once AS MATERIALIZED (
                 SELECT _source_state.partition_id,
                    _source_state.commerce_id,
                    _source_state.source,
                    _source_state.credential,
                    _source_state.confirmed_at,
                    _source_state.complete_stock,
                    _source_state.is_listed,
                    _source_state.is_configured,
                    _source_state.is_own,
                    _source_state.vat_rate,
                    _source_state.default_vat_rate,
                    _source_state.price_type,
                    _source_state.max_age,
                    _source_state.doubt,
                    _source_state.discounts_digest,
                    _source_state.prefix_lengths,
                    _source_state.attribute_paths,
                    _source_state.turning_points,
                    _source_state.currency,
                    _source_state.rates,
                    _source_state.timezone,
                    _source_state.moment,
                    _source_state.file_date,
                    _source_state.publishes_stock,
                    _source_state.has_staged,
                    _source_state.has_quarantined,
                    _source_state.basis
                   FROM ingest._source_state
                )
         SELECT once.partition_id,
            once.commerce_id,
            once.source,
            once.credential,
            once.confirmed_at,
            once.complete_stock,
            once.is_listed,
            once.is_configured,
            once.is_own,
            once.vat_rate,
            once.default_vat_rate,
            once.price_type,
            once.max_age,
            once.doubt,
            once.discounts_digest,
            once.prefix_lengths,
            once.attribute_paths,
            once.turning_points,
            once.currency,
            once.rates,
            once.timezone,
            once.moment,
            once.file_date,
            once.publishes_stock,
            once.has_staged,
            once.has_quarantined,
            once.basis
           FROM once
          WHERE (once.partition_id = p.partition_id)
         LIMIT 1) s)
     CROSS JOIN LATERAL ( SELECT
                CASE
                    WHEN s.has_staged THEN ( SELECT
                            CASE
                                WHEN (staged_change.cause = 'absent'::text) THEN 'it was missing from the last sweep'::text
                                WHEN staged_change.is_held THEN 'a newer value is held'::text
                                ELSE 'a newer value awaits the audit'::text
                            END AS "case"
                       FROM ingest.staged_change
                      WHERE ((staged_change.partition_id = ANY (ARRAY[p.partition_id, s.commerce_id])) AND (staged_change.sku = p.sku))
                      ORDER BY
                            CASE
                                WHEN (staged_change.cause = 'absent'::text) THEN 'it was missing from the last sweep'::text
                                WHEN staged_change.is_held THEN 'a newer value is held'::text
                                ELSE 'a newer value awaits the audit'::text
                            END
                     LIMIT 1)
                    ELSE NULL::text
                END AS staged,
                CASE
                    WHEN s.has_quarantined THEN ( SELECT
                            CASE
                                WHEN q.is_repeat THEN 'it is listed twice with different values'::text
                                ELSE 'a newer value is quarantined'::text
                            END AS "case"
                       FROM ingest.quarantined_record q
                      WHERE ((q.partition_id = ANY (ARRAY[p.partition_id, s.commerce_id])) AND (q.sku = p.sku) AND (q.is_repeat OR (q.outdated = '{}'::text[])) AND (NOT (EXISTS ( SELECT
                               FROM ingest.sweep
                              WHERE ((sweep.partition_id = q.partition_id) AND (sweep.sweep_id > q.sweep_id) AND (sweep.state = 'complete'::text) AND sweep.is_full)))))
                      ORDER BY
                            CASE
                                WHEN q.is_repeat THEN 'it is listed twice with different values'::text
                                ELSE 'a newer value is quarantined'::text
                            END
                     LIMIT 1)
                    ELSE NULL::text
                END AS quarantined,
                CASE
                    WHEN (p.missed_sweeps > 0) THEN 'it was missing from the last sweep'::text
                    WHEN (p.last_confirmed_at IS NOT NULL) THEN 'the last sweep did not confirm it'::text
                    WHEN (EXISTS ( SELECT
                       FROM ingest.stock_row
                      WHERE (((stock_row.partition_id = s.commerce_id) AND (stock_row.sku = p.sku)) AND (stock_row.last_confirmed_at IS NOT NULL) AND stock_row.is_active AND COALESCE((stock_row.quantity > (0)::numeric), (stock_row.quantity_text IS NOT NULL)))
                     OFFSET 0)) THEN 'the last sweep did not confirm its stock'::text
                    ELSE NULL::text
                END AS unconfirmed,
            ( SELECT product_match.doubt
                   FROM ingest.product_match
                  WHERE (product_match.id = p.id)) AS mismatched,
                CASE
                    WHEN (s.discounts_digest IS NOT NULL) THEN ( SELECT rule.percent
                       FROM (( SELECT ingest.list_traits(p.brand, COALESCE(p.article, p.sku), p.attributes, s.prefix_lengths, s.attribute_paths) AS list_traits
                             OFFSET 0) its(traits)
                         CROSS JOIN LATERAL ( SELECT discount.source,
                                discount.precedence,
                                discount.place,
                                discount.percent,
                                discount.period,
                                discount.traits
                               FROM ingest.discount
                              WHERE ((discount.source = s.source) AND (discount.traits[1] = ANY (its.traits)))
                             OFFSET 0) rule)
                      WHERE ((rule.traits <@ its.traits) AND (rule.period @> s.moment))
                      ORDER BY rule.precedence
                     LIMIT 1)
                    ELSE NULL::numeric
                END AS discount_percent
         OFFSET 0) product)
     LEFT JOIN LATERAL ( SELECT price_row.id,
            price_row.price_type,
            price_row.min_quantity,
            price_row.amount,
            price_row.currency,
            price_row.vat_included,
            price_row.unit,
            price_row.on_request,
            price_row.vat_rate,
            price_row.pack_size,
            price_row.order_multiple,
            price_row.changed_at,
            price_row.last_confirmed_at,
            price_row.missed_sweeps,
            price_row.sweep_id,
            price_row.terms
           FROM ingest.price_row
          WHERE (((price_row.partition_id = s.commerce_id) AND (price_row.sku = p.sku)) AND price_row.is_active)
         OFFSET 0) r ON (true))
     CROSS JOIN LATERAL ( SELECT ingest.read_currency(r.currency) AS currency
         OFFSET 0) code)
     CROSS JOIN LATERAL ( SELECT
                CASE
                    WHEN (r.id IS NOT NULL) THEN ingest.measure_unit(r.unit, r.pack_size, p.unit, p.pack_size)
                    ELSE NULL::jsonb
                END AS measure,
            ingest.rank_price_type(r.price_type) AS usual_rank,
            (((s.price_type IS NOT NULL) AND (s.price_type = ingest.fold_text(r.price_type))) IS TRUE) AS is_named,
            COALESCE(s.vat_rate, r.vat_rate, s.default_vat_rate) AS vat_rate,
                CASE
                    WHEN (code.currency <> s.currency) THEN (s.rates -> code.currency)
                    ELSE NULL::jsonb
                END AS rate,
                CASE
                    WHEN (r.id IS NOT NULL) THEN COALESCE(r.last_confirmed_at, GREATEST(r.changed_at, s.confirmed_at))
                    ELSE NULL::timestamp with time zone
                END AS confirmed_at,
            ((r.terms ->> 'starts_at'::text))::timestamp with time zone AS starts_at,
            ((r.terms ->> 'ends_at'::text))::timestamp with time zone AS ends_at,
                CASE
                    WHEN (r.changed_at > (s.moment - '7 days'::interval)) THEN ( SELECT price_version.valid_to
                       FROM ingest.price_version
                      WHERE ((price_version.id = r.id) AND (price_version.valid_to > (s.moment - '7 days'::interval)) AND (price_version.valid_to <= s.moment) AND (price_version.amount > (0)::numeric))
                      ORDER BY price_version.valid_to
                     LIMIT 1)
                    ELSE NULL::timestamp with time zone
                END AS earlier_until
         OFFSET 0) known)
     CROSS JOIN LATERAL ( SELECT ((known.measure -> 1))::numeric AS base_units,
                CASE
                    WHEN known.is_named THEN 1
                    ELSE known.usual_rank
                END AS price_rank,
                CASE
                    WHEN ((known.is_named OR (known.usual_rank = ANY (ARRAY[2, 3]))) AND (r.amount > (0)::numeric)) THEN product.discount_percent
                    ELSE NULL::numeric
                END AS discount_percent,
                CASE
                    WHEN (r.vat_included OR (known.vat_rate = (0)::numeric)) THEN (1)::numeric
                    WHEN (NOT r.vat_included) THEN ((1)::numeric + (known.vat_rate * 0.01))
                    ELSE NULL::numeric
                END AS vat,
                CASE
                    WHEN (code.currency = COALESCE(s.currency, code.currency)) THEN (1)::numeric
                    ELSE ((known.rate -> 0))::numeric
                END AS exchange) factor)
     CROSS JOIN LATERAL ( SELECT COALESCE(trim_scale(((r.amount * ((100)::numeric - factor.discount_percent)) * 0.01)), r.amount) AS amount) paid)
     CROSS JOIN LATERAL ( SELECT trim_scale(round((((NULLIF(paid.amount, (0)::numeric) * COALESCE(factor.vat, (1)::numeric)) * COALESCE(factor.exchange, (1)::numeric)) / factor.base_units), 12)) AS price
         OFFSET 0) lowest)
     CROSS JOIN LATERAL ( SELECT
                CASE
                    WHEN ((NOT s.is_listed) OR ((NOT s.is_configured) AND (r.id IS NOT NULL))) THEN 'its source or credential has left the config'::text
                    WHEN s.is_own THEN 'it is our own product'::text
                    WHEN ((r.terms -> 'is_on_sale'::text) = 'false'::jsonb) THEN 'it is not on sale'::text
                    WHEN (known.ends_at <= s.moment) THEN ('its price ended on '::text || to_char(((known.ends_at - '00:00:01'::interval) AT TIME ZONE s.timezone), 'YYYY-MM-DD'::text))
                    WHEN (known.starts_at > s.moment) THEN ('its price starts on '::text || to_char((known.starts_at AT TIME ZONE s.timezone), 'YYYY-MM-DD'::text))
                    ELSE NULL::text
                END AS void,
            COALESCE(product.staged, product.quarantined,
                CASE
                    WHEN (r.missed_sweeps > 0) THEN 'its price was missing from the last sweep'::text
                    WHEN (r.last_confirmed_at IS NOT NULL) THEN 'the last sweep did not confirm its price'::text
                    ELSE NULL::text
                END, product.unconfirmed, s.doubt,
                CASE
                    WHEN ((known.ends_at IS NOT NULL) OR (r.id IS NULL)) THEN NULL::text
                    WHEN (s.file_date < (s.moment - s.max_age)) THEN ('its price list is old, from '::text || to_char((s.file_date AT TIME ZONE s.timezone), 'YYYY-MM-DD'::text))
                    WHEN (known.confirmed_at <= (s.moment - s.max_age)) THEN ('its price is old, last confirmed on '::text || to_char((known.confirmed_at AT TIME ZONE s.timezone), 'YYYY-MM-DD'::text))
                    ELSE NULL::text
                END, (r.terms ->> 'doubt'::text),
                CASE
                    WHEN ((known.usual_rank = 3) AND (NOT known.is_named) AND (r.min_quantity IS NULL) AND ingest.has_condition(r.price_type)) THEN format('its price "%s" has a condition'::text, r.price_type)
                    ELSE NULL::text
                END,
                CASE
                    WHEN ((known.earlier_until IS NOT NULL) AND (r.amount > (0)::numeric)) THEN ( SELECT format('its price has just moved tenfold or more, from %s'::text, trim_scale(was.amount)) AS format
                       FROM ingest.price_version was
                      WHERE (((was.id = r.id) AND (was.valid_to = known.earlier_until)) AND (GREATEST((was.amount / r.amount), (r.amount / was.amount)) >= (10)::numeric) AND (NOT (((was.currency IS DISTINCT FROM r.currency) OR (was.unit IS DISTINCT FROM r.unit)) OR (was.pack_size IS DISTINCT FROM r.pack_size))) AND (NOT (EXISTS ( SELECT
                               FROM ingest.product_version
                              WHERE ((product_version.id = p.id) AND (product_version.valid_to > was.valid_from) AND ((product_version.unit IS DISTINCT FROM p.unit) OR (product_version.pack_size IS DISTINCT FROM p.pack_size)))))) AND (((r.sweep_id IS NULL) AND ( SELECT (sweep.verdict = 'approved'::text)
                               FROM ingest.sweep
                              WHERE ((sweep.partition_id = s.commerce_id) AND (sweep.started_at <= r.changed_at))
                              ORDER BY sweep.sweep_id DESC
                             LIMIT 1)) IS NOT TRUE)))
                    ELSE NULL::text
                END, product.mismatched,
                CASE
                    WHEN ((known.rate -> 2) = 'true'::jsonb) THEN format('the exchange rate for %s is old, from %s'::text, code.currency, (known.rate ->> 1))
                    ELSE NULL::text
                END) AS doubt
         OFFSET 0) verdict)
  WHERE p.is_active;

CREATE VIEW ingest._compared_offer AS
 SELECT o.match_id,
    o.lone_id,
    o.product_id,
    o.partition_ids,
    o.skus,
    o.match_valid_until AS valid_until,
    ( SELECT count(DISTINCT source.source) AS count
           FROM unnest(o.sources) source(source)) AS suppliers,
    o.price_type,
    o.amount,
    o.list_amount,
    o.discount_percent,
    o.currency,
    o.vat_included,
    o.unit,
    o.on_request,
    o.unit_price,
    o.base_unit,
    o.unit_currency,
    o.standing,
    o.doubt,
    o.is_competing,
    o.publishes_stock,
    o.is_own,
    o.changed_at,
    o.last_confirmed_at,
    (o.least_unit_price = o.best_price) AS is_cheapest,
        CASE
            WHEN (o.standing = 'void'::text) THEN ((upper("left"(o.doubt, 1)) || substr(o.doubt, 2)) || '.'::text)
            WHEN (COALESCE(o.amount, (0)::numeric) = (0)::numeric) THEN 'It has no price.'::text
            WHEN (NOT o.is_competing) THEN 'Another price of this product is compared.'::text
            WHEN (o.standing = 'in doubt'::text) THEN (('It is in doubt: '::text || o.doubt) || '.'::text)
            WHEN (o.rivals = 1) THEN 'No other offer has a price.'::text
            WHEN (o.unmeasured_rival IS NOT NULL) THEN (o.unmeasured_rival || '.'::text)
            WHEN (o.base_unit <> ANY (o.base_units_named)) THEN format('The offers are in different units: %s.'::text, ( SELECT string_agg(DISTINCT name.name, ', '::text) AS string_agg
               FROM unnest(o.base_units_named) name(name)))
            WHEN (o.least_currency <> ANY (o.currencies)) THEN format('No exchange rate is given between the currencies: %s.'::text, ( SELECT string_agg(DISTINCT name.name, ', '::text) AS string_agg
               FROM unnest(o.currencies) name(name)))
            WHEN (NOT o.is_exact) THEN (o.named_caveat || '.'::text)
            WHEN (o.least_inexact_price < o.best_price) THEN (o.inexact_rival || '.'::text)
            ELSE NULL::text
        END AS not_compared,
    COALESCE(h.unit, o.product_unit) AS stock_unit,
    h.quantity,
    h.quantity_min,
    h.in_stock,
    (h.quantity_min *
        CASE
            WHEN ((h.unit IS NULL) AND (NOT (o.unit IS DISTINCT FROM o.product_unit)) AND (o.product_pack_size IS NULL) AND (o.base_units = (1)::numeric)) THEN (1)::numeric
            ELSE COALESCE(( SELECT ((measure.measure -> 1))::numeric AS "numeric"
               FROM ingest.measure_unit(h.unit, NULL::numeric, o.product_unit, o.product_pack_size) measure(measure)
              WHERE ((measure.measure ->> 0) = o.base_unit)),
            CASE
                WHEN (NOT (ingest.read_unit(COALESCE(h.unit, o.product_unit, o.unit)) IS DISTINCT FROM ingest.read_unit(o.unit))) THEN o.base_units
                ELSE NULL::numeric
            END)
        END) AS base_quantity_min,
    h.changed_at AS stock_changed_at,
    h.last_confirmed_at AS stock_last_confirmed_at
   FROM (( SELECT weighed.match_id,
            weighed.lone_id,
            weighed.product_id,
            weighed.partition_id,
            weighed.sku,
            weighed.product_unit,
            weighed.product_pack_size,
            weighed.source,
            weighed.commerce_id,
            weighed.complete_stock,
            weighed.publishes_stock,
            weighed.is_own,
            weighed.is_configured,
            weighed.is_listed,
            weighed.price_type,
            weighed.min_quantity,
            weighed.currency,
            weighed.vat_included,
            weighed.on_request,
            weighed.changed_at,
            weighed.last_confirmed_at,
            weighed.steps_from,
            weighed.unit,
            weighed.order_multiple,
            weighed.confirmed_at,
            weighed.as_of,
            weighed.list_amount,
            weighed.discount_percent,
            weighed.amount,
            weighed.vat_rate,
            weighed.exchange_rate,
            weighed.rate_date,
            weighed.base_units,
            weighed.base_unit,
            weighed.unit_price,
            weighed.unit_currency,
            weighed.least_unit_price,
            weighed.least_currency,
            weighed.is_vat_counted,
            weighed.price_rank,
            weighed.is_named,
            weighed.caveat,
            weighed.is_first_break,
            weighed.standing,
            weighed.doubt,
            weighed.valid_until,
            weighed.tier,
            weighed.is_understood,
            weighed.is_competing,
            weighed.product_valid_until,
            weighed.is_shown,
            weighed.is_contender,
            weighed.named_caveat,
            weighed.is_exact,
            array_agg(weighed.partition_id) OVER match AS partition_ids,
            array_agg(weighed.sku) OVER match AS skus,
            min(weighed.product_valid_until) OVER match AS match_valid_until,
            array_agg(weighed.source) FILTER (WHERE (weighed.is_listed AND (NOT weighed.is_own))) OVER match AS sources,
            count(*) FILTER (WHERE weighed.is_competing) OVER match AS rivals,
            min(weighed.named_caveat) FILTER (WHERE (weighed.is_contender AND (num_nulls(weighed.least_unit_price, weighed.least_currency) > 0))) OVER match AS unmeasured_rival,
            array_agg(weighed.base_unit) FILTER (WHERE weighed.is_contender) OVER match AS base_units_named,
            array_agg(weighed.least_currency) FILTER (WHERE weighed.is_contender) OVER match AS currencies,
            min(weighed.least_unit_price) FILTER (WHERE (weighed.is_contender AND weighed.is_exact)) OVER match AS best_price,
            min(weighed.least_unit_price) FILTER (WHERE (weighed.is_contender AND (NOT weighed.is_exact))) OVER match AS least_inexact_price,
            min(weighed.named_caveat) FILTER (WHERE (weighed.is_contender AND (NOT weighed.is_exact))) OVER match AS inexact_rival
           FROM ( SELECT member.match_id,
                    member.lone_id,
                    shown.product_id,
                    shown.partition_id,
                    shown.sku,
                    shown.product_unit,
                    shown.product_pack_size,
                    shown.source,
                    shown.commerce_id,
                    shown.complete_stock,
                    shown.publishes_stock,
                    shown.is_own,
                    shown.is_configured,
                    shown.is_listed,
                    shown.price_type,
                    shown.min_quantity,
                    shown.currency,
                    shown.vat_included,
                    shown.on_request,
                    shown.changed_at,
                    shown.last_confirmed_at,
                    shown.steps_from,
                    shown.unit,
                    shown.order_multiple,
                    shown.confirmed_at,
                    shown.as_of,
                    shown.list_amount,
                    shown.discount_percent,
                    shown.amount,
                    shown.vat_rate,
                    shown.exchange_rate,
                    shown.rate_date,
                    shown.base_units,
                    shown.base_unit,
                    shown.unit_price,
                    shown.unit_currency,
                    shown.least_unit_price,
                    shown.least_currency,
                    shown.is_vat_counted,
                    shown.price_rank,
                    shown.is_named,
                    shown.caveat,
                    shown.is_first_break,
                    shown.standing,
                    shown.doubt,
                    shown.valid_until,
                    shown.tier,
                    shown.is_understood,
                    shown.is_competing,
                    shown.product_valid_until,
                    shown.is_shown,
                    (shown.is_competing AND (shown.standing = 'sound'::text)) AS is_contender,
                    ((((shown.source || '/'::text) || shown.sku) || ': '::text) || shown.caveat) AS named_caveat,
                    ((shown.price_rank < 4) AND (shown.is_vat_counted OR bool_and(((shown.vat_included IS FALSE) AND (NOT shown.is_vat_counted))) FILTER (WHERE (shown.is_competing AND (shown.standing = 'sound'::text))) OVER (PARTITION BY member.match_id, member.lone_id))) AS is_exact
                   FROM (( SELECT product_match.id,
                            product_match.match_id,
                            (0)::bigint AS lone_id
                           FROM ingest.product_match
                        UNION ALL
                         SELECT product_row.id,
                            (0)::bigint AS int8,
                            product_row.id
                           FROM ingest.product_row) member
                     CROSS JOIN LATERAL ( SELECT ranked.product_id,
                            ranked.partition_id,
                            ranked.sku,
                            ranked.product_unit,
                            ranked.product_pack_size,
                            ranked.source,
                            ranked.commerce_id,
                            ranked.complete_stock,
                            ranked.publishes_stock,
                            ranked.is_own,
                            ranked.is_configured,
                            ranked.is_listed,
                            ranked.price_type,
                            ranked.min_quantity,
                            ranked.currency,
                            ranked.vat_included,
                            ranked.on_request,
                            ranked.changed_at,
                            ranked.last_confirmed_at,
                            ranked.steps_from,
                            ranked.unit,
                            ranked.order_multiple,
                            ranked.confirmed_at,
                            ranked.as_of,
                            ranked.list_amount,
                            ranked.discount_percent,
                            ranked.amount,
                            ranked.vat_rate,
                            ranked.exchange_rate,
                            ranked.rate_date,
                            ranked.base_units,
                            ranked.base_unit,
                            ranked.unit_price,
                            ranked.unit_currency,
                            ranked.least_unit_price,
                            ranked.least_currency,
                            ranked.is_vat_counted,
                            ranked.price_rank,
                            ranked.is_named,
                            ranked.caveat,
                            ranked.is_first_break,
                            ranked.standing,
                            ranked.doubt,
                            ranked.valid_until,
                            ranked.tier,
                            ranked.is_understood,
                            ranked.is_competing,
                            ranked.product_valid_until,
                            ranked.is_shown
                           FROM ( SELECT priced.product_id,
                                    priced.partition_id,
                                    priced.sku,
                                    priced.product_unit,
                                    priced.product_pack_size,
                                    priced.source,
                                    priced.commerce_id,
                                    priced.complete_stock,
                                    priced.publishes_stock,
                                    priced.is_own,
                                    priced.is_configured,
                                    priced.is_listed,
                                    priced.price_type,
                                    priced.min_quantity,
                                    priced.currency,
                                    priced.vat_included,
                                    priced.on_request,
                                    priced.changed_at,
                                    priced.last_confirmed_at,
                                    priced.steps_from,
                                    priced.unit,
                                    priced.order_multiple,
                                    priced.confirmed_at,
                                    priced.as_of,
                                    priced.list_amount,
                                    priced.discount_percent,
                                    priced.amount,
                                    priced.vat_rate,
                                    priced.exchange_rate,
                                    priced.rate_date,
                                    priced.base_units,
                                    priced.base_unit,
                                    priced.unit_price,
                                    priced.unit_currency,
                                    priced.least_unit_price,
                                    priced.least_currency,
                                    priced.is_vat_counted,
                                    priced.price_rank,
                                    priced.is_named,
                                    priced.caveat,
                                    priced.is_first_break,
                                    priced.standing,
                                    priced.doubt,
                                    priced.valid_until,
                                    priced.tier,
                                    priced.is_understood,
                                    (((row_number() OVER preferred = 1) AND (priced.standing <> 'void'::text) AND (priced.amount > (0)::numeric)) IS TRUE) AS is_competing,
                                    min(priced.valid_until) OVER preferred AS product_valid_until,
                                    (priced.is_first_break AND (priced.tier = min(priced.tier) OVER preferred) AND (array_position(array_agg(priced.vat_included) OVER preferred, priced.vat_included) = row_number() OVER preferred)) AS is_shown
                                   FROM ( SELECT _priced_product.product_id,
    _priced_product.partition_id,
    _priced_product.sku,
    _priced_product.product_unit,
    _priced_product.product_pack_size,
    _priced_product.source,
    _priced_product.commerce_id,
    _priced_product.complete_stock,
    _priced_product.publishes_stock,
    _priced_product.is_own,
    _priced_product.is_configured,
    _priced_product.is_listed,
    _priced_product.price_type,
    _priced_product.min_quantity,
    _priced_product.currency,
    _priced_product.vat_included,
    _priced_product.on_request,
    _priced_product.changed_at,
    _priced_product.last_confirmed_at,
    _priced_product.steps_from,
    _priced_product.unit,
    _priced_product.order_multiple,
    _priced_product.confirmed_at,
    _priced_product.as_of,
    _priced_product.list_amount,
    _priced_product.discount_percent,
    _priced_product.amount,
    _priced_product.vat_rate,
    _priced_product.exchange_rate,
    _priced_product.rate_date,
    _priced_product.base_units,
    _priced_product.base_unit,
    _priced_product.unit_price,
    _priced_product.unit_currency,
    _priced_product.least_unit_price,
    _priced_product.least_currency,
    _priced_product.is_vat_counted,
    _priced_product.price_rank,
    _priced_product.is_named,
    _priced_product.caveat,
    _priced_product.is_first_break,
    _priced_product.standing,
    _priced_product.doubt,
    _priced_product.valid_until,
    ((GREATEST(_priced_product.price_rank, 2) + (10 * ((_priced_product.standing = 'void'::text))::integer)) + (100 * ((NOT _priced_product.is_first_break))::integer)) AS tier,
    ((_priced_product.price_rank = 1) OR (_priced_product.price_type = ANY (ARRAY['base'::text, 'sale'::text, 'price'::text, 'Price'::text, 'Цена'::text, 'цена'::text, 'ЦЕНА'::text]))) AS is_understood
   FROM ingest._priced_product
  WHERE (_priced_product.product_id = member.id)) priced
                                  WINDOW preferred AS (ORDER BY priced.tier, (NULLIF(priced.amount, (0)::numeric) IS NULL), (NOT priced.is_named), priced.price_rank, (strpos(priced.price_type, '/'::text) > 0), (NOT ((priced.price_type ~~ '%\_with\_vat'::text) OR (priced.price_type = 'gros_list'::text))), (NOT priced.is_understood),
CASE
 WHEN priced.is_understood THEN priced.least_unit_price
 ELSE (- priced.least_unit_price)
END,
CASE
 WHEN priced.is_understood THEN priced.amount
 ELSE (- priced.amount)
END, priced.price_type ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)) ranked
                          WHERE ranked.is_shown) shown)) weighed
          WINDOW match AS (PARTITION BY weighed.match_id, weighed.lone_id)) o
     CROSS JOIN LATERAL ( SELECT min(stock_row.unit) AS unit,
            min(stock_row.last_confirmed_at) AS last_confirmed_at,
                CASE
                    WHEN (count(*) > 0) THEN min(stock_row.changed_at) FILTER (WHERE (stock_row.last_confirmed_at IS NULL))
                    WHEN ((o.complete_stock IS NOT NULL) AND (o.price_type IS NOT NULL)) THEN '-infinity'::timestamp with time zone
                    ELSE NULL::timestamp with time zone
                END AS changed_at,
                CASE
                    WHEN ((count(*) = 0) AND (o.complete_stock IS NOT NULL) AND (o.price_type IS NOT NULL)) THEN (0)::numeric
                    WHEN (NOT (min(stock_row.unit) IS DISTINCT FROM max(stock_row.unit))) THEN sum(stock_row.quantity)
                    ELSE NULL::numeric
                END AS quantity,
                CASE
                    WHEN ((count(*) = 0) AND (o.complete_stock IS NOT NULL) AND (o.price_type IS NOT NULL)) THEN (0)::numeric
                    WHEN (min(stock_row.unit) IS DISTINCT FROM max(stock_row.unit)) THEN NULL::numeric
                    WHEN ((sum(reading.least_quantity) > (0)::numeric) OR bool_and((reading.least_quantity IS NOT NULL))) THEN sum(reading.least_quantity)
                    ELSE NULL::numeric
                END AS quantity_min,
                CASE
                    WHEN ((count(*) = 0) AND (o.complete_stock IS NOT NULL) AND (o.price_type IS NOT NULL)) THEN false
                    WHEN bool_or(reading.is_available) THEN true
                    WHEN bool_and((reading.is_available IS FALSE)) THEN false
                    ELSE NULL::boolean
                END AS in_stock
           FROM ingest.stock_row,
            LATERAL ( SELECT
                        CASE
                            WHEN (stock_row.quantity IS NULL) THEN ingest.read_least_quantity(stock_row.quantity_text)
                            ELSE GREATEST(stock_row.quantity, (0)::numeric)
                        END AS least_quantity,
                    COALESCE((stock_row.quantity > (0)::numeric), ingest.read_availability(stock_row.quantity_text)) AS is_available) reading
          WHERE (((stock_row.partition_id = o.commerce_id) AND (stock_row.sku = o.sku)) AND stock_row.is_active)) h);

CREATE TABLE ingest.change_consumer (
    name text NOT NULL,
    last_change_id bigint,
    source text
);

CREATE TABLE ingest.change_entry (
    change_id bigint NOT NULL,
    changed_at timestamp with time zone DEFAULT now() NOT NULL,
    partition_id integer NOT NULL,
    entity text NOT NULL,
    action text NOT NULL,
    source text NOT NULL,
    credential text NOT NULL,
    sku text NOT NULL,
    new_values ingest.change_values NOT NULL
);

CREATE TABLE ingest.change_head (
    is_only_row boolean DEFAULT true NOT NULL,
    last_change_id bigint DEFAULT 0 NOT NULL,
    expired_change_id bigint DEFAULT 0 NOT NULL,
    has_older_rows boolean NOT NULL,
    lost_change_ids int8multirange DEFAULT '{}'::int8multirange NOT NULL,
    CONSTRAINT change_head_is_only_row_check CHECK (is_only_row)
);

CREATE VIEW ingest.change_feed AS
 SELECT last_change_id,
    expired_change_id,
    ((expired_change_id = 0) AND (NOT has_older_rows)) AS is_whole,
    lost_change_ids
   FROM ingest.change_head;

COMMENT ON VIEW ingest.change_feed IS 'One row: how far the view changes reaches.';

COMMENT ON COLUMN ingest.change_feed.last_change_id IS 'products, prices and stock show every change up to this one.';

COMMENT ON COLUMN ingest.change_feed.expired_change_id IS 'Retention has deleted every change up to this one; 0 if none.';

COMMENT ON COLUMN ingest.change_feed.is_whole IS 'Whether replaying changes from 0 rebuilds products, prices and stock.';

COMMENT ON COLUMN ingest.change_feed.lost_change_ids IS 'Numbers that were skipped after a restore or a crash. A reader whose position is among them must start again.';

CREATE UNLOGGED TABLE ingest.change_identity (
    identity text NOT NULL
);

CREATE TABLE ingest.change_load (
    shift bigint NOT NULL,
    changed_at timestamp with time zone DEFAULT now() NOT NULL,
    partition_id integer NOT NULL,
    entity text NOT NULL,
    source text NOT NULL,
    credential text NOT NULL,
    row_ids int8multirange NOT NULL
);

CREATE VIEW ingest.changes AS
 SELECT change_id,
    entity,
    action,
    source,
    credential,
    sku,
    changed_at,
    (new_values).price_type AS price_type,
    (new_values).warehouse AS warehouse,
    (new_values).is_active AS is_active,
    (new_values).name AS name,
    (new_values).brand AS brand,
    (new_values).article AS article,
    (new_values).barcode AS barcode,
    (new_values).attributes AS attributes,
    (new_values).amount AS amount,
    (new_values).amount_text AS amount_text,
    (new_values).currency AS currency,
    (new_values).on_request AS on_request,
    (new_values).vat_included AS vat_included,
    (new_values).vat_rate AS vat_rate,
    (new_values).min_quantity AS min_quantity,
    (new_values).quantity AS quantity,
    (new_values).quantity_text AS quantity_text,
    (new_values).warehouse_name AS warehouse_name,
    (new_values).unit AS unit,
    (new_values).pack_size AS pack_size,
    (new_values).order_multiple AS order_multiple
   FROM ( SELECT change_entry.change_id,
            change_entry.entity,
            change_entry.action,
            change_entry.source,
            change_entry.credential,
            change_entry.sku,
            change_entry.changed_at,
            change_entry.new_values
           FROM ingest.change_entry
        UNION ALL
        ( SELECT l.change_id,
            l.entity,
            'added'::text,
            l.source,
            l.credential,
            r.sku,
            l.changed_at,
            r.new_values
           FROM (( SELECT (id.id + change_load.shift) AS change_id,
                    id.id,
                    change_load.partition_id,
                    change_load.entity,
                    change_load.source,
                    change_load.credential,
                    change_load.changed_at
                   FROM ingest.change_load,
                    LATERAL unnest(change_load.row_ids) span(span),
                    LATERAL generate_series(lower(span.span), (upper(span.span) - 1)) id(id)
                  ORDER BY (id.id + change_load.shift)) l
             CROSS JOIN LATERAL ( SELECT r_1.partition_id,
                    r_1.sku,
                    ingest.describe_product(r_1.*) AS describe_product
                   FROM ingest.product_row r_1
                  WHERE ((l.entity = 'product'::text) AND (r_1.id = l.id))
                UNION ALL
                 SELECT r_1.partition_id,
                    r_1.sku,
                    ingest.describe_price(r_1.*) AS describe_price
                   FROM ingest.price_row r_1
                  WHERE ((l.entity = 'price'::text) AND (r_1.id = l.id))
                UNION ALL
                 SELECT r_1.partition_id,
                    r_1.sku,
                    ingest.describe_stock(r_1.*) AS describe_stock
                   FROM ingest.stock_row r_1
                  WHERE ((l.entity = 'stock'::text) AND (r_1.id = l.id))
         OFFSET 0) r(partition_id, sku, new_values))
          WHERE ((r.partition_id = l.partition_id) AND (NOT (EXISTS ( SELECT
                   FROM ingest.change_entry
                  WHERE (change_entry.change_id = l.change_id)
                 OFFSET 0))))
          ORDER BY l.change_id)
        UNION ALL
         SELECT change_head.expired_change_id,
            NULL::text,
            'expired'::text,
            NULL::text,
            NULL::text,
            NULL::text,
            NULL::timestamp with time zone,
            NULL::ingest.change_values
           FROM ingest.change_head
          WHERE (change_head.expired_change_id > 0)) change
  WHERE ((change_id > ( SELECT change_head.expired_change_id
           FROM ingest.change_head)) OR (action = 'expired'::text));

COMMENT ON VIEW ingest.changes IS 'One row per change to products, prices or stock. Read it with WHERE change_id > N ORDER BY change_id.';

COMMENT ON COLUMN ingest.changes.change_id IS 'It rises in the order of commits, and may skip numbers.';

COMMENT ON COLUMN ingest.changes.entity IS 'product, price or stock: which view changed.';

COMMENT ON COLUMN ingest.changes.action IS 'added, changed or removed. One row with expired stands for all the changes that retention has deleted.';

COMMENT ON COLUMN ingest.changes.source IS 'The name that the source had at the time.';

COMMENT ON COLUMN ingest.changes.credential IS 'The name of the account that was swept: the Dagster partition.';

COMMENT ON COLUMN ingest.changes.sku IS 'The supplier''s own key for the product, as text.';

COMMENT ON COLUMN ingest.changes.changed_at IS 'When the transaction that stored it began. Do not read the feed by it.';

COMMENT ON COLUMN ingest.changes.price_type IS 'Which of the supplier''s prices this is.';

COMMENT ON COLUMN ingest.changes.warehouse IS 'The supplier''s key for the warehouse; null if it names none.';

COMMENT ON COLUMN ingest.changes.is_active IS 'False for a product that retired, which products still shows; null if the row has left its view; otherwise true.';

COMMENT ON COLUMN ingest.changes.name IS 'The product''s name.';

COMMENT ON COLUMN ingest.changes.brand IS 'The maker or trade mark.';

COMMENT ON COLUMN ingest.changes.article IS 'The maker''s article number.';

COMMENT ON COLUMN ingest.changes.barcode IS 'The barcode, as text.';

COMMENT ON COLUMN ingest.changes.attributes IS 'The fields of the record that are neither mapped nor ignored.';

COMMENT ON COLUMN ingest.changes.amount IS 'The exact price; null if the supplier gave no number.';

COMMENT ON COLUMN ingest.changes.amount_text IS 'The words that the supplier gave in place of a price.';

COMMENT ON COLUMN ingest.changes.currency IS 'The currency; null if unknown.';

COMMENT ON COLUMN ingest.changes.on_request IS 'True if the supplier quotes this price only on request.';

COMMENT ON COLUMN ingest.changes.vat_included IS 'Whether the amount includes VAT; null if unknown.';

COMMENT ON COLUMN ingest.changes.vat_rate IS 'The VAT rate, as a percentage; null if unknown.';

COMMENT ON COLUMN ingest.changes.min_quantity IS 'The smallest order to which the price applies; null if the supplier names none.';

COMMENT ON COLUMN ingest.changes.quantity IS 'The exact quantity; null if the supplier gave no number.';

COMMENT ON COLUMN ingest.changes.quantity_text IS 'The words that the supplier gave in place of a quantity.';

COMMENT ON COLUMN ingest.changes.warehouse_name IS 'The warehouse''s name, where the supplier gives one.';

COMMENT ON COLUMN ingest.changes.unit IS 'The unit of measure, as the supplier spells it.';

COMMENT ON COLUMN ingest.changes.pack_size IS 'How many base units one unit holds; null if unknown.';

COMMENT ON COLUMN ingest.changes.order_multiple IS 'Orders are multiples of this many units; null if unknown.';

CREATE TABLE ingest.demand (
    partition_id integer NOT NULL,
    requested_at timestamp with time zone,
    arrival text,
    arrived_at timestamp with time zone,
    unread_since timestamp with time zone,
    polled_at timestamp with time zone
);

CREATE TABLE ingest.detail (
    partition_id integer NOT NULL,
    request_digest bigint NOT NULL,
    record_digest bigint NOT NULL,
    reply text NOT NULL,
    fetched_at timestamp with time zone NOT NULL,
    keep_until timestamp with time zone
);

CREATE TABLE ingest.failure (
    subject text NOT NULL,
    kind text NOT NULL,
    message text NOT NULL,
    failed_at timestamp with time zone DEFAULT now() NOT NULL,
    first_failed_at timestamp with time zone DEFAULT now() NOT NULL,
    times integer DEFAULT 1 NOT NULL,
    run_id text,
    details json DEFAULT json_build_array() NOT NULL,
    seal bytea,
    CONSTRAINT failure_kind_check CHECK ((kind = ANY (ARRAY['error'::text, 'rejection'::text, 'check'::text])))
);

CREATE VIEW ingest.files AS
 SELECT s.source,
    s.credential,
    s.kind,
    f.name,
    f.digest,
    f.renewed_at,
    f.swept_at,
    ( SELECT (COALESCE(sum((jsonb_each_text.value)::bigint), (0)::numeric))::bigint AS "coalesce"
           FROM jsonb_each_text(f.skipped) jsonb_each_text(key, value)) AS skipped_rows,
    f.skipped,
    f.stated_at,
    COALESCE(f.parts, ARRAY[f.name]) AS parts,
    f.unread_files
   FROM (ingest.swept_file f
     JOIN ingest.partition s USING (partition_id));

COMMENT ON VIEW ingest.files IS 'One row per partition of a file source: the file that its last completed sweep found.';

COMMENT ON COLUMN ingest.files.source IS 'The source''s name in the config.';

COMMENT ON COLUMN ingest.files.credential IS 'The credential''s name in the config.';

COMMENT ON COLUMN ingest.files.kind IS 'catalog or commerce.';

COMMENT ON COLUMN ingest.files.name IS 'Its path or address, with no login. Over HTTP, only the host and a plain file name.';

COMMENT ON COLUMN ingest.files.digest IS 'The SHA-256 of its bytes or, for a list in several files, of their digests.';

COMMENT ON COLUMN ingest.files.renewed_at IS 'Its modification time or, if the server gives none, when a sweep first found this content.';

COMMENT ON COLUMN ingest.files.swept_at IS 'When that sweep ended.';

COMMENT ON COLUMN ingest.files.skipped_rows IS 'How many rows were not read as products, in any sheet or part.';

COMMENT ON COLUMN ingest.files.skipped IS 'Those rows by what or where they were, such as blank, total, above the header, or in a sheet that was not read.';

COMMENT ON COLUMN ingest.files.stated_at IS 'The date that the file gives itself, or its oldest part does; null if there is none.';

COMMENT ON COLUMN ingest.files.parts IS 'The files, or members of a ZIP, that were read as one list.';

COMMENT ON COLUMN ingest.files.unread_files IS 'How many other files matched or were in its ZIP, such as older versions and pictures.';

CREATE TABLE ingest.hold (
    partition_id integer NOT NULL,
    sweep_id bigint NOT NULL,
    since timestamp with time zone DEFAULT now() NOT NULL,
    number bigint NOT NULL,
    alert_number bigint NOT NULL,
    unalerted_rows bigint DEFAULT 0 NOT NULL,
    rows bigint NOT NULL,
    findings jsonb NOT NULL
);

CREATE VIEW ingest.held_changes AS
 SELECT s.source,
    s.credential,
    s.kind,
    c.entity,
    c.sku,
    COALESCE(( SELECT p.name
           FROM ingest.product_row p
          WHERE ((p.sku = c.sku) AND (p.partition_id = ( SELECT partition.partition_id
                   FROM ingest.partition
                  WHERE ((partition.source = s.source) AND (partition.kind = 'catalog'::text) AND (partition.credential = s.credential)))))), (c.new_values).name) AS name,
    (c.new_values).price_type AS price_type,
    c.min_quantity,
    (c.new_values).warehouse AS warehouse,
    COALESCE(c.reason, 'held with its file'::text) AS reason,
    shown.field,
    ingest.format_field(c.old_values, shown.field) AS old_value,
        CASE
            WHEN (c.cause <> 'absent'::text) THEN ingest.format_field(c.new_values, shown.field)
            ELSE NULL::text
        END AS new_value,
    h.sweep_id,
    h.since AS held_since
   FROM (((ingest.staged_change c
     JOIN ingest.hold h USING (partition_id))
     JOIN ingest.partition s USING (partition_id))
     CROSS JOIN LATERAL ( SELECT COALESCE(c.field, ingest.choose_field(c.entity, c.old_values, c.new_values)) AS field) shown)
  WHERE c.is_held;

COMMENT ON VIEW ingest.held_changes IS 'One row per change that the audit has held. The other views still show the old value.';

COMMENT ON COLUMN ingest.held_changes.source IS 'The source''s name in the config.';

COMMENT ON COLUMN ingest.held_changes.credential IS 'The name of the account that was swept: the Dagster partition.';

COMMENT ON COLUMN ingest.held_changes.kind IS 'catalog or commerce.';

COMMENT ON COLUMN ingest.held_changes.entity IS 'product, price or stock: which view would change.';

COMMENT ON COLUMN ingest.held_changes.sku IS 'The supplier''s own key for the product, as text.';

COMMENT ON COLUMN ingest.held_changes.name IS 'The product''s name.';

COMMENT ON COLUMN ingest.held_changes.price_type IS 'Which of the supplier''s prices this is.';

COMMENT ON COLUMN ingest.held_changes.min_quantity IS 'The smallest order to which the price applies; null if the supplier names none.';

COMMENT ON COLUMN ingest.held_changes.warehouse IS 'The supplier''s key for the warehouse; null if it names none.';

COMMENT ON COLUMN ingest.held_changes.reason IS 'Why it is held.';

COMMENT ON COLUMN ingest.held_changes.field IS 'The column whose values old_value and new_value are.';

COMMENT ON COLUMN ingest.held_changes.old_value IS 'What is published, as text; null if the row is new.';

COMMENT ON COLUMN ingest.held_changes.new_value IS 'What the supplier sent, as text; null if it sent nothing.';

COMMENT ON COLUMN ingest.held_changes.sweep_id IS 'The last sweep whose changes were audited.';

COMMENT ON COLUMN ingest.held_changes.held_since IS 'When the hold began.';

CREATE SEQUENCE ingest.hold_number
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;

CREATE TABLE ingest.host_key (
    host text NOT NULL,
    key text NOT NULL
);

CREATE TABLE ingest.incremental_sync_cursor (
    source text NOT NULL,
    scope text NOT NULL,
    sweep_id bigint NOT NULL,
    boundary jsonb NOT NULL,
    updated_at timestamp with time zone DEFAULT now() NOT NULL
);

COMMENT ON TABLE ingest.incremental_sync_cursor IS 'One row per unfinished sweep: the first page not yet saved.';

CREATE TABLE ingest.known_records (
    partition_id integer NOT NULL,
    number bigint NOT NULL,
    entries bytea NOT NULL
);
ALTER TABLE ONLY ingest.known_records ALTER COLUMN entries SET STORAGE EXTERNAL;

ALTER TABLE ingest.known_records ALTER COLUMN number ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME ingest.known_records_number_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE TABLE ingest.landed_rows (
    partition_id integer NOT NULL,
    page integer NOT NULL,
    listing integer NOT NULL,
    entity text NOT NULL,
    event text NOT NULL,
    last_wins boolean NOT NULL,
    is_a_share boolean NOT NULL,
    place bigint[] NOT NULL,
    fingerprint bigint[],
    sku text[] NOT NULL,
    price_type text[],
    warehouse text[],
    name text[],
    brand text[],
    article text[],
    barcode text[],
    attributes jsonb[],
    amount numeric[],
    amount_text text[],
    currency text[],
    on_request boolean[],
    vat_included boolean[],
    vat_rate numeric[],
    min_quantity numeric[],
    quantity numeric[],
    quantity_text text[],
    warehouse_name text[],
    unit text[],
    pack_size numeric[],
    order_multiple numeric[],
    terms jsonb[],
    CONSTRAINT no_required_field_is_null CHECK (((event <> 'sent'::text) OR
CASE entity
    WHEN 'product'::text THEN ((attributes IS NOT NULL) AND (array_position(attributes, NULL::jsonb) IS NULL))
    WHEN 'price'::text THEN ((num_nulls(price_type, on_request) = 0) AND (num_nonnulls(array_position(price_type, NULL::text), array_position(on_request, NULL::boolean)) = 0))
    ELSE ((warehouse IS NOT NULL) AND (array_position(warehouse, NULL::text) IS NULL))
END))
);
ALTER TABLE ONLY ingest.landed_rows ALTER COLUMN place SET STORAGE EXTERNAL;
ALTER TABLE ONLY ingest.landed_rows ALTER COLUMN fingerprint SET STORAGE EXTERNAL;
ALTER TABLE ONLY ingest.landed_rows ALTER COLUMN sku SET STORAGE EXTERNAL;
ALTER TABLE ONLY ingest.landed_rows ALTER COLUMN price_type SET STORAGE EXTERNAL;
ALTER TABLE ONLY ingest.landed_rows ALTER COLUMN warehouse SET STORAGE EXTERNAL;
ALTER TABLE ONLY ingest.landed_rows ALTER COLUMN name SET STORAGE EXTERNAL;
ALTER TABLE ONLY ingest.landed_rows ALTER COLUMN brand SET STORAGE EXTERNAL;
ALTER TABLE ONLY ingest.landed_rows ALTER COLUMN article SET STORAGE EXTERNAL;
ALTER TABLE ONLY ingest.landed_rows ALTER COLUMN barcode SET STORAGE EXTERNAL;
ALTER TABLE ONLY ingest.landed_rows ALTER COLUMN attributes SET STORAGE EXTERNAL;
ALTER TABLE ONLY ingest.landed_rows ALTER COLUMN amount SET STORAGE EXTERNAL;
ALTER TABLE ONLY ingest.landed_rows ALTER COLUMN amount_text SET STORAGE EXTERNAL;
ALTER TABLE ONLY ingest.landed_rows ALTER COLUMN currency SET STORAGE EXTERNAL;
ALTER TABLE ONLY ingest.landed_rows ALTER COLUMN on_request SET STORAGE EXTERNAL;
ALTER TABLE ONLY ingest.landed_rows ALTER COLUMN vat_included SET STORAGE EXTERNAL;
ALTER TABLE ONLY ingest.landed_rows ALTER COLUMN vat_rate SET STORAGE EXTERNAL;
ALTER TABLE ONLY ingest.landed_rows ALTER COLUMN min_quantity SET STORAGE EXTERNAL;
ALTER TABLE ONLY ingest.landed_rows ALTER COLUMN quantity SET STORAGE EXTERNAL;
ALTER TABLE ONLY ingest.landed_rows ALTER COLUMN quantity_text SET STORAGE EXTERNAL;
ALTER TABLE ONLY ingest.landed_rows ALTER COLUMN warehouse_name SET STORAGE EXTERNAL;
ALTER TABLE ONLY ingest.landed_rows ALTER COLUMN unit SET STORAGE EXTERNAL;
ALTER TABLE ONLY ingest.landed_rows ALTER COLUMN pack_size SET STORAGE EXTERNAL;
ALTER TABLE ONLY ingest.landed_rows ALTER COLUMN order_multiple SET STORAGE EXTERNAL;

CREATE TABLE ingest.marking_batch (
    batch_id bigint NOT NULL,
    queue text NOT NULL,
    final_status text,
    size integer NOT NULL,
    checked_at timestamp with time zone,
    due_at timestamp with time zone DEFAULT now() NOT NULL,
    available_at timestamp with time zone DEFAULT now() NOT NULL,
    lease_id uuid,
    attempts integer DEFAULT 0 NOT NULL,
    error text,
    vanished text,
    CONSTRAINT known_queue CHECK ((queue = ANY (ARRAY['new'::text, 'repeat'::text, 'final'::text, 'untracked'::text]))),
    CONSTRAINT marking_batch_check CHECK (((final_status IS NOT NULL) = (queue = 'final'::text))),
    CONSTRAINT marking_batch_size_check CHECK ((size > 0)),
    CONSTRAINT marking_batch_vanished_check CHECK ((vanished = ANY (ARRAY['held'::text, 'approved'::text]))),
    CONSTRAINT only_new_is_unchecked CHECK ((((checked_at IS NULL) = (queue = 'new'::text)) OR (queue = 'untracked'::text)))
)
WITH (fillfactor='50', autovacuum_vacuum_scale_factor='0.05');

ALTER TABLE ingest.marking_batch ALTER COLUMN batch_id ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME ingest.marking_batch_batch_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE TABLE ingest.marking_code (
    code_id bigint NOT NULL,
    batch_id bigint NOT NULL,
    cis text NOT NULL COLLATE pg_catalog."C"
);

CREATE TABLE ingest.marking_goods (
    goods_id bigint NOT NULL,
    gtin text,
    product_name text,
    product_group text,
    package_type text
);

CREATE TABLE ingest.marking_state (
    code_id bigint NOT NULL,
    valid_from timestamp with time zone DEFAULT now() NOT NULL,
    lifecycle_num integer NOT NULL,
    mark_withdraw boolean,
    status text NOT NULL,
    status_ex text,
    owner_inn text,
    parent text,
    withdraw_reason text,
    blocked_by text,
    owner_name text,
    product_name text,
    product_group text,
    goods_id bigint
);

CREATE VIEW ingest.marking_changes AS
 SELECT c.cis,
    old.status AS from_status,
    new.status AS to_status,
    old.owner_inn AS old_owner_inn,
    new.owner_inn AS new_owner_inn,
    new.valid_from AS changed_at,
    new.status_ex,
    new.withdraw_reason,
    COALESCE(g.product_name, new.product_name) AS product_name
   FROM (((ingest.marking_state new
     JOIN ingest.marking_state old ON (((old.code_id = new.code_id) AND (old.lifecycle_num = (new.lifecycle_num - 1)))))
     JOIN ingest.marking_code c ON ((c.code_id = new.code_id)))
     LEFT JOIN ingest.marking_goods g ON ((g.goods_id = new.goods_id)))
  WHERE (new.lifecycle_num > 1);

COMMENT ON VIEW ingest.marking_changes IS 'One row per change of a code''s state after its first.';

COMMENT ON COLUMN ingest.marking_changes.cis IS 'The identification code in canonical form, with no crypto tail.';

COMMENT ON COLUMN ingest.marking_changes.from_status IS 'The status before.';

COMMENT ON COLUMN ingest.marking_changes.to_status IS 'The status after; the same if something else changed.';

COMMENT ON COLUMN ingest.marking_changes.old_owner_inn IS 'The owner before.';

COMMENT ON COLUMN ingest.marking_changes.new_owner_inn IS 'The owner after.';

COMMENT ON COLUMN ingest.marking_changes.changed_at IS 'When the state was stored; it changed at some time since the check before.';

COMMENT ON COLUMN ingest.marking_changes.status_ex IS 'The registry''s special state; null if there is none.';

COMMENT ON COLUMN ingest.marking_changes.withdraw_reason IS 'Why it left circulation.';

COMMENT ON COLUMN ingest.marking_changes.product_name IS 'The product''s name when the state began.';

ALTER TABLE ingest.marking_code ALTER COLUMN code_id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME ingest.marking_code_code_id_seq
    START WITH 1
    INCREMENT BY 1000
    NO MINVALUE
    NO MAXVALUE
    CACHE 1000
);

CREATE VIEW ingest.marking_code_history AS
 SELECT c.cis,
    s.lifecycle_num,
    (later.code_id IS NULL) AS is_current,
    s.status,
    s.status_ex,
    s.owner_inn,
    s.valid_from,
    later.valid_from AS valid_to,
    s.parent,
    s.withdraw_reason,
    s.mark_withdraw,
    s.blocked_by,
    s.owner_name,
    COALESCE(g.product_name, s.product_name) AS product_name,
    COALESCE(g.product_group, s.product_group) AS product_group,
    COALESCE(g.gtin,
        CASE
            WHEN (c.cis ~~ '01______________21_%'::text) THEN substr(c.cis, 3, 14)
            ELSE NULL::text
        END) AS gtin,
    g.package_type
   FROM (((ingest.marking_state s
     JOIN ingest.marking_code c USING (code_id))
     LEFT JOIN ingest.marking_state later ON (((later.code_id = s.code_id) AND (later.lifecycle_num = (s.lifecycle_num + 1)))))
     LEFT JOIN ingest.marking_goods g ON ((g.goods_id = s.goods_id)));

COMMENT ON VIEW ingest.marking_code_history IS 'One row per state that the registry has given for a code.';

COMMENT ON COLUMN ingest.marking_code_history.cis IS 'The identification code in canonical form, with no crypto tail.';

COMMENT ON COLUMN ingest.marking_code_history.lifecycle_num IS 'Orders a code''s states, from 1 with the first answer.';

COMMENT ON COLUMN ingest.marking_code_history.is_current IS 'True of one state per checked code.';

COMMENT ON COLUMN ingest.marking_code_history.status IS 'The registry''s status, or NOT_FOUND; null until the first answer.';

COMMENT ON COLUMN ingest.marking_code_history.status_ex IS 'The registry''s special state; null if there is none.';

COMMENT ON COLUMN ingest.marking_code_history.owner_inn IS 'The owner''s taxpayer number.';

COMMENT ON COLUMN ingest.marking_code_history.valid_from IS 'When this state was stored.';

COMMENT ON COLUMN ingest.marking_code_history.valid_to IS 'When the next was; null for the current one.';

COMMENT ON COLUMN ingest.marking_code_history.parent IS 'The code of the package that holds this one.';

COMMENT ON COLUMN ingest.marking_code_history.withdraw_reason IS 'Why it left circulation.';

COMMENT ON COLUMN ingest.marking_code_history.mark_withdraw IS 'Whether someone other than the owner retired it.';

COMMENT ON COLUMN ingest.marking_code_history.blocked_by IS 'The authorities that block it.';

COMMENT ON COLUMN ingest.marking_code_history.owner_name IS 'The owner''s name when the state began.';

COMMENT ON COLUMN ingest.marking_code_history.product_name IS 'The product''s name when the state began.';

COMMENT ON COLUMN ingest.marking_code_history.product_group IS 'The product group, such as lp or milk.';

COMMENT ON COLUMN ingest.marking_code_history.gtin IS 'The product''s 14-digit barcode; null for a box that has none.';

COMMENT ON COLUMN ingest.marking_code_history.package_type IS 'UNIT, GROUP, BUNDLE, SET, BOX or ATK, when the state began.';

CREATE TABLE ingest.marking_fact (
    code_id bigint NOT NULL,
    goods_id bigint,
    expires_at timestamp with time zone,
    contents text[] COLLATE pg_catalog."C"
);

CREATE VIEW ingest.marking_codes AS
 SELECT c.cis,
        CASE
            WHEN ((b.lease_id IS NOT NULL) AND (b.available_at > now())) THEN 'PROCESSING'::text
            WHEN (b.error IS NOT NULL) THEN 'ERROR'::text
            WHEN (b.checked_at IS NULL) THEN 'NEW'::text
            ELSE 'PROCESSED'::text
        END AS record_status,
    s.status,
    s.status_ex,
    s.owner_inn,
    b.checked_at,
    s.valid_from AS changed_at,
    s.parent,
    s.withdraw_reason,
    s.mark_withdraw,
    s.blocked_by,
    s.owner_name,
    COALESCE(g.product_name, s.product_name) AS product_name,
    COALESCE(g.product_group, s.product_group) AS product_group,
    b.error,
    COALESCE(g.gtin,
        CASE
            WHEN (c.cis ~~ '01______________21_%'::text) THEN substr(c.cis, 3, 14)
            ELSE NULL::text
        END) AS gtin,
    g.package_type,
    f.expires_at,
    (b.queue <> 'untracked'::text) AS is_tracked
   FROM ((((ingest.marking_code c
     JOIN ingest.marking_batch b USING (batch_id))
     LEFT JOIN LATERAL ( SELECT DISTINCT ON (marking_state.code_id) marking_state.code_id,
            marking_state.valid_from,
            marking_state.lifecycle_num,
            marking_state.mark_withdraw,
            marking_state.status,
            marking_state.status_ex,
            marking_state.owner_inn,
            marking_state.parent,
            marking_state.withdraw_reason,
            marking_state.blocked_by,
            marking_state.owner_name,
            marking_state.product_name,
            marking_state.product_group,
            marking_state.goods_id
           FROM ingest.marking_state
          WHERE (marking_state.code_id = c.code_id)
          ORDER BY marking_state.code_id, marking_state.lifecycle_num DESC
         LIMIT 1) s ON ((s.code_id = c.code_id)))
     LEFT JOIN ingest.marking_fact f ON ((f.code_id = c.code_id)))
     LEFT JOIN ingest.marking_goods g ON ((g.goods_id =
        CASE
            WHEN (f.code_id IS NULL) THEN s.goods_id
            ELSE f.goods_id
        END)));

COMMENT ON VIEW ingest.marking_codes IS 'One row per marking code, with its current state.';

COMMENT ON COLUMN ingest.marking_codes.cis IS 'The identification code in canonical form, with no crypto tail.';

COMMENT ON COLUMN ingest.marking_codes.record_status IS 'NEW until first checked, PROCESSING while a worker has it, then PROCESSED or ERROR.';

COMMENT ON COLUMN ingest.marking_codes.status IS 'The registry''s status, or NOT_FOUND; null until the first answer.';

COMMENT ON COLUMN ingest.marking_codes.status_ex IS 'The registry''s special state; null if there is none.';

COMMENT ON COLUMN ingest.marking_codes.owner_inn IS 'The owner''s taxpayer number.';

COMMENT ON COLUMN ingest.marking_codes.checked_at IS 'The registry gave this state at this time or later.';

COMMENT ON COLUMN ingest.marking_codes.changed_at IS 'When the state was stored; it changed at some time since the check before.';

COMMENT ON COLUMN ingest.marking_codes.parent IS 'The code of the package that holds this one.';

COMMENT ON COLUMN ingest.marking_codes.withdraw_reason IS 'Why it left circulation.';

COMMENT ON COLUMN ingest.marking_codes.mark_withdraw IS 'Whether someone other than the owner retired it.';

COMMENT ON COLUMN ingest.marking_codes.blocked_by IS 'The authorities that block it.';

COMMENT ON COLUMN ingest.marking_codes.owner_name IS 'The owner''s name when the state began.';

COMMENT ON COLUMN ingest.marking_codes.product_name IS 'The product''s name, as the registry last gave it.';

COMMENT ON COLUMN ingest.marking_codes.product_group IS 'The product group, such as lp or milk.';

COMMENT ON COLUMN ingest.marking_codes.error IS 'Why the last check failed.';

COMMENT ON COLUMN ingest.marking_codes.gtin IS 'The product''s 14-digit barcode; null for a box that has none.';

COMMENT ON COLUMN ingest.marking_codes.package_type IS 'UNIT, GROUP, BUNDLE, SET, BOX or ATK; null until the registry says.';

COMMENT ON COLUMN ingest.marking_codes.expires_at IS 'When the goods expire; null if the registry gives no date.';

COMMENT ON COLUMN ingest.marking_codes.is_tracked IS 'False once it is untracked: its state stays as it was at checked_at.';

CREATE VIEW ingest.marking_contents AS
 SELECT box.cis AS parent,
    held.cis
   FROM ((ingest.marking_fact fact
     JOIN ingest.marking_code box USING (code_id))
     CROSS JOIN LATERAL unnest(fact.contents) held(cis))
  WHERE (fact.contents IS NOT NULL);

COMMENT ON VIEW ingest.marking_contents IS 'One row per code that the registry lists directly inside a package.';

COMMENT ON COLUMN ingest.marking_contents.parent IS 'The package''s code.';

COMMENT ON COLUMN ingest.marking_contents.cis IS 'A code inside it, which need not have been imported.';

CREATE TABLE ingest.marking_digest (
    rule text NOT NULL,
    gtin text,
    product_name text,
    codes bigint NOT NULL,
    new_codes bigint NOT NULL,
    first_raised_at timestamp with time zone NOT NULL,
    digested_at timestamp with time zone NOT NULL
);

CREATE VIEW ingest.marking_errors AS
 SELECT c.cis,
    b.error,
    b.attempts,
    b.available_at AS retry_at,
    b.checked_at
   FROM (ingest.marking_batch b
     JOIN ingest.marking_code c USING (batch_id))
  WHERE (b.error IS NOT NULL);

COMMENT ON VIEW ingest.marking_errors IS 'One row per code whose last check failed.';

COMMENT ON COLUMN ingest.marking_errors.cis IS 'The identification code in canonical form, with no crypto tail.';

COMMENT ON COLUMN ingest.marking_errors.error IS 'Why the last check failed.';

COMMENT ON COLUMN ingest.marking_errors.attempts IS 'Failed checks in a row.';

COMMENT ON COLUMN ingest.marking_errors.retry_at IS 'When it is asked about again.';

COMMENT ON COLUMN ingest.marking_errors.checked_at IS 'The registry gave this state at this time or later.';

CREATE TABLE ingest.marking_import (
    import_id bigint NOT NULL,
    digest bytea NOT NULL,
    kind text NOT NULL,
    name text NOT NULL,
    imported_at timestamp with time zone DEFAULT now() NOT NULL,
    document_number text,
    document_date date,
    seller_inn text,
    seller_name text,
    buyer_inn text,
    buyer_name text,
    verified_at timestamp with time zone,
    verdict text,
    failures integer,
    unchecked integer,
    dropped_at timestamp with time zone,
    verify_at timestamp with time zone,
    verdict_changed_at timestamp with time zone,
    run_id text,
    revision integer,
    upds text[],
    verification_id bigint,
    accepted_at timestamp with time zone,
    dismissed_at timestamp with time zone,
    CONSTRAINT known_kind CHECK ((kind = ANY (ARRAY['file'::text, 'upd'::text, 'ukd'::text, 'inbox'::text, 'upgrade'::text])))
);

CREATE TABLE ingest.marking_import_part (
    import_id bigint NOT NULL,
    digest bigint NOT NULL,
    first_code_id bigint NOT NULL,
    last_code_id bigint NOT NULL,
    is_listed boolean NOT NULL,
    code_ids bigint[] NOT NULL,
    lines integer[] NOT NULL
);
ALTER TABLE ONLY ingest.marking_import_part ALTER COLUMN code_ids SET STORAGE EXTERNAL;
ALTER TABLE ONLY ingest.marking_import_part ALTER COLUMN lines SET STORAGE EXTERNAL;

CREATE TABLE ingest.marking_invoice_line (
    import_id bigint NOT NULL,
    line integer NOT NULL,
    product_name text,
    quantity numeric,
    unit_code text,
    marked_quantity numeric,
    codes jsonb NOT NULL,
    gtin text,
    corrected_line integer,
    codes_before jsonb DEFAULT '{}'::jsonb NOT NULL
);

CREATE VIEW ingest.marking_import_codes AS
 SELECT member.import_id,
    member.cis,
    member.line,
    invoice_line.product_name,
    member.is_listed
   FROM (( SELECT part.import_id,
            code.cis,
            bool_or(part.is_listed) AS is_listed,
            COALESCE(min(listed.line) FILTER (WHERE part.is_listed), min(listed.line)) AS line
           FROM ((ingest.marking_import_part part
             CROSS JOIN LATERAL UNNEST(part.code_ids, part.lines) listed(code_id, line))
             JOIN ingest.marking_code code USING (code_id))
          GROUP BY part.import_id, code.cis) member
     LEFT JOIN ingest.marking_invoice_line invoice_line USING (import_id, line));

COMMENT ON VIEW ingest.marking_import_codes IS 'One row per code of an import, whether or not it was new then.';

COMMENT ON COLUMN ingest.marking_import_codes.import_id IS 'The import, in marking_imports.';

COMMENT ON COLUMN ingest.marking_import_codes.cis IS 'The identification code in canonical form.';

COMMENT ON COLUMN ingest.marking_import_codes.line IS 'The first line of the UPD''s table, or of the file, that has it; null if there is no file.';

COMMENT ON COLUMN ingest.marking_import_codes.product_name IS 'The product''s name on that line of a UPD.';

COMMENT ON COLUMN ingest.marking_import_codes.is_listed IS 'False if only its box is listed, and a verification found it inside.';

ALTER TABLE ingest.marking_import ALTER COLUMN import_id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME ingest.marking_import_import_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE VIEW ingest.marking_imports AS
 SELECT import_id,
    name,
    kind,
    imported_at,
    document_number,
    document_date,
    seller_inn,
    seller_name,
    buyer_inn,
    buyer_name,
    verified_at,
    verdict,
    revision,
    ( SELECT upd.import_id
           FROM ingest.marking_import upd
          WHERE ((upd.kind = 'upd'::text) AND (upd.upds && own.upds) AND (NOT (upd.seller_inn IS DISTINCT FROM own.seller_inn)) AND ((own.kind = 'ukd'::text) OR (ROW(COALESCE(upd.revision, 0), upd.import_id) < ROW(COALESCE(own.revision, 0), own.import_id))))
          ORDER BY upd.document_date DESC, COALESCE(upd.revision, 0) DESC, upd.import_id DESC
         LIMIT 1) AS corrects_import_id,
    accepted_at
   FROM ingest.marking_import own;

COMMENT ON VIEW ingest.marking_imports IS 'One row per imported file or UPD, and per reference given to the inbox.';

COMMENT ON COLUMN ingest.marking_imports.import_id IS 'Its number, as `ingest codes untrack` and `undo` take it.';

COMMENT ON COLUMN ingest.marking_imports.name IS 'The file''s name, or the reference.';

COMMENT ON COLUMN ingest.marking_imports.kind IS 'file, upd, ukd, inbox, or upgrade for the codes from before imports were remembered.';

COMMENT ON COLUMN ingest.marking_imports.imported_at IS 'When it was first imported.';

COMMENT ON COLUMN ingest.marking_imports.document_number IS 'The UPD''s number.';

COMMENT ON COLUMN ingest.marking_imports.document_date IS 'The UPD''s date.';

COMMENT ON COLUMN ingest.marking_imports.seller_inn IS 'The taxpayer number of the UPD''s seller.';

COMMENT ON COLUMN ingest.marking_imports.seller_name IS 'The name of the UPD''s seller.';

COMMENT ON COLUMN ingest.marking_imports.buyer_inn IS 'The taxpayer number of the UPD''s buyer.';

COMMENT ON COLUMN ingest.marking_imports.buyer_name IS 'The name of the UPD''s buyer.';

COMMENT ON COLUMN ingest.marking_imports.verified_at IS 'When it was last verified; null if it never was.';

COMMENT ON COLUMN ingest.marking_imports.verdict IS 'ok, now yours, or what that verification found wrong.';

COMMENT ON COLUMN ingest.marking_imports.revision IS 'The number of the revision, for a document that was issued again with errors mended.';

COMMENT ON COLUMN ingest.marking_imports.corrects_import_id IS 'The UPD that it corrects or replaces; null if none has been imported.';

COMMENT ON COLUMN ingest.marking_imports.accepted_at IS 'When all of the delivery''s codes had been seen to be the buyer''s; null until then.';

CREATE TABLE ingest.marking_inbox (
    id bigint NOT NULL,
    code text,
    arrived_at timestamp with time zone DEFAULT now() NOT NULL,
    reference text
);

COMMENT ON TABLE ingest.marking_inbox IS 'Insert codes here, in any spelling. Each row is deleted once it is imported or refused.';

COMMENT ON COLUMN ingest.marking_inbox.reference IS 'Your name for the delivery or the order. The codes with one reference are one import.';

ALTER TABLE ingest.marking_inbox ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME ingest.marking_inbox_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE TABLE ingest.marking_memo (
    batch_id bigint NOT NULL,
    states bytea NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0.05', toast.autovacuum_vacuum_scale_factor='0.05');

CREATE TABLE ingest.marking_reading (
    text text NOT NULL COLLATE pg_catalog."C",
    cis text NOT NULL COLLATE pg_catalog."C"
);

CREATE TABLE ingest.marking_refusal (
    digest bigint NOT NULL,
    file text NOT NULL,
    line bigint NOT NULL,
    text text NOT NULL,
    reason text NOT NULL,
    refused_at timestamp with time zone DEFAULT now() NOT NULL,
    import_ids bigint[] DEFAULT '{}'::bigint[] NOT NULL,
    invoice_line integer
);

CREATE VIEW ingest.marking_refusals AS
 SELECT file,
    line,
    text,
    reason,
    refused_at
   FROM ingest.marking_refusal;

COMMENT ON VIEW ingest.marking_refusals IS 'One row per line that could not be imported as a code.';

COMMENT ON COLUMN ingest.marking_refusals.file IS 'The file, with its sheet or member, or marking_inbox.';

COMMENT ON COLUMN ingest.marking_refusals.line IS 'The line, the sheet''s row, or the inbox row''s id.';

COMMENT ON COLUMN ingest.marking_refusals.text IS 'What was there.';

COMMENT ON COLUMN ingest.marking_refusals.reason IS 'Why it is not a code.';

COMMENT ON COLUMN ingest.marking_refusals.refused_at IS 'When it was first refused.';

CREATE TABLE ingest.marking_resumption (
    code_id bigint NOT NULL,
    resumed_at timestamp with time zone DEFAULT now() NOT NULL
);

CREATE UNLOGGED TABLE ingest.marking_speed (
    run_id text NOT NULL,
    codes_per_second double precision NOT NULL,
    noted_at timestamp with time zone DEFAULT now() NOT NULL
);

CREATE TABLE ingest.marking_tally (
    id bigint NOT NULL,
    codes bigint NOT NULL,
    due_at timestamp with time zone,
    claimable_at timestamp with time zone,
    is_leased boolean,
    has_error boolean,
    is_start boolean DEFAULT false NOT NULL,
    queue text,
    vanished text,
    status text
);

ALTER TABLE ingest.marking_tally ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME ingest.marking_tally_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE TABLE ingest.marking_verdict (
    import_id bigint NOT NULL,
    "position" integer NOT NULL,
    line integer,
    cis text COLLATE pg_catalog."C",
    verdict text NOT NULL,
    product_name text,
    box text,
    status text,
    owner_inn text,
    expires_at timestamp with time zone,
    verification_id bigint NOT NULL
);

CREATE VIEW ingest.marking_verdict_history AS
 SELECT import_id,
    cis,
    verdict,
    line,
    product_name,
    box,
    status,
    owner_inn,
    expires_at,
    verification_id
   FROM ingest.marking_verdict;

COMMENT ON VIEW ingest.marking_verdict_history IS 'One row per code in each verification.';

COMMENT ON COLUMN ingest.marking_verdict_history.import_id IS 'The import, in marking_imports.';

COMMENT ON COLUMN ingest.marking_verdict_history.cis IS 'The code, or the text that is no code; null for a verdict on a whole line or document.';

COMMENT ON COLUMN ingest.marking_verdict_history.verdict IS 'ok or now yours, or else the reasons why it did not pass.';

COMMENT ON COLUMN ingest.marking_verdict_history.line IS 'The line of the UPD''s table, or of the file.';

COMMENT ON COLUMN ingest.marking_verdict_history.product_name IS 'As the UPD names it, or else as the registry does.';

COMMENT ON COLUMN ingest.marking_verdict_history.box IS 'The package of this delivery that holds it.';

COMMENT ON COLUMN ingest.marking_verdict_history.status IS 'The registry''s status then; null if it gave no answer.';

COMMENT ON COLUMN ingest.marking_verdict_history.owner_inn IS 'The owner''s taxpayer number then.';

COMMENT ON COLUMN ingest.marking_verdict_history.expires_at IS 'When the goods expire.';

COMMENT ON COLUMN ingest.marking_verdict_history.verification_id IS 'The verification, in marking_verifications.';

CREATE VIEW ingest.marking_verdicts AS
 SELECT given.import_id,
    given.cis,
    given.verdict,
    given.line,
    given.product_name,
    given.box,
    given.status,
    given.owner_inn,
    given.expires_at,
    given.verification_id
   FROM (ingest.marking_verdict given
     JOIN ingest.marking_import USING (import_id, verification_id));

COMMENT ON VIEW ingest.marking_verdicts IS 'One row per code in the last verification of an import.';

COMMENT ON COLUMN ingest.marking_verdicts.import_id IS 'The import, in marking_imports.';

COMMENT ON COLUMN ingest.marking_verdicts.cis IS 'The code, or the text that is no code; null for a verdict on a whole line or document.';

COMMENT ON COLUMN ingest.marking_verdicts.verdict IS 'ok or now yours, or else the reasons why it did not pass.';

COMMENT ON COLUMN ingest.marking_verdicts.line IS 'The line of the UPD''s table, or of the file.';

COMMENT ON COLUMN ingest.marking_verdicts.product_name IS 'As the UPD names it, or else as the registry does.';

COMMENT ON COLUMN ingest.marking_verdicts.box IS 'The package of this delivery that holds it.';

COMMENT ON COLUMN ingest.marking_verdicts.status IS 'The registry''s status then; null if it gave no answer.';

COMMENT ON COLUMN ingest.marking_verdicts.owner_inn IS 'The owner''s taxpayer number then.';

COMMENT ON COLUMN ingest.marking_verdicts.expires_at IS 'When the goods expire.';

COMMENT ON COLUMN ingest.marking_verdicts.verification_id IS 'The verification, in marking_verifications.';

CREATE TABLE ingest.marking_verification (
    verification_id bigint NOT NULL,
    import_id bigint NOT NULL,
    verified_at timestamp with time zone NOT NULL,
    verdict text NOT NULL,
    failures integer NOT NULL,
    unchecked integer NOT NULL,
    expected_owner_inn text,
    scan_name text,
    notes text[],
    tallies jsonb DEFAULT '[]'::jsonb NOT NULL,
    run_id text
);

ALTER TABLE ingest.marking_verification ALTER COLUMN verification_id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME ingest.marking_verification_verification_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE VIEW ingest.marking_verifications AS
 SELECT verification_id,
    import_id,
    verified_at,
    verdict,
    failures,
    unchecked,
    expected_owner_inn,
    scan_name,
    NULLIF(array_to_string(notes, ' '::text), ''::text) AS notes
   FROM ingest.marking_verification;

COMMENT ON VIEW ingest.marking_verifications IS 'One row per verification of an import.';

COMMENT ON COLUMN ingest.marking_verifications.verification_id IS 'Its number, which grows with time.';

COMMENT ON COLUMN ingest.marking_verifications.import_id IS 'The import, in marking_imports.';

COMMENT ON COLUMN ingest.marking_verifications.verified_at IS 'When it was made.';

COMMENT ON COLUMN ingest.marking_verifications.verdict IS 'ok, now yours, or what it found wrong.';

COMMENT ON COLUMN ingest.marking_verifications.failures IS 'How many of its verdicts are faults.';

COMMENT ON COLUMN ingest.marking_verifications.unchecked IS 'How many more are `not checked`.';

COMMENT ON COLUMN ingest.marking_verifications.expected_owner_inn IS 'Whose the codes had to be; null if that was not checked, or not recorded.';

COMMENT ON COLUMN ingest.marking_verifications.scan_name IS 'The scanner''s file that it was compared with, if any.';

COMMENT ON COLUMN ingest.marking_verifications.notes IS 'What it could not check.';

CREATE TABLE ingest.marking_warning (
    code_id bigint NOT NULL,
    raised_at timestamp with time zone DEFAULT now() NOT NULL,
    digested_at timestamp with time zone,
    rule text NOT NULL,
    detail text,
    gtin text,
    product_name text
);

CREATE VIEW ingest.marking_warnings AS
 SELECT code.cis,
    marking_warning.rule,
    marking_warning.detail,
    marking_warning.gtin,
    marking_warning.product_name,
    marking_warning.raised_at
   FROM (ingest.marking_warning
     JOIN ingest.marking_code code USING (code_id));

COMMENT ON VIEW ingest.marking_warnings IS 'One row per code of marking.own_inns and watch rule that it has met.';

COMMENT ON COLUMN ingest.marking_warnings.cis IS 'The identification code in canonical form.';

COMMENT ON COLUMN ingest.marking_warnings.rule IS 'blocked or expiring, while that lasts; owner_changed or status_changed, for 30 days.';

COMMENT ON COLUMN ingest.marking_warnings.detail IS 'Who blocks it, its date of expiry in UTC, its new owner, or its new status.';

COMMENT ON COLUMN ingest.marking_warnings.gtin IS 'The product''s 14-digit barcode.';

COMMENT ON COLUMN ingest.marking_warnings.product_name IS 'The product''s name when the warning was raised.';

COMMENT ON COLUMN ingest.marking_warnings.raised_at IS 'When a check found it.';

CREATE TABLE ingest.match_backlog (
    first_id bigint,
    changed_ids bigint[],
    CONSTRAINT match_backlog_check CHECK ((num_nulls(first_id, changed_ids) = 1))
);

CREATE VIEW ingest.match_suggestions AS
 SELECT c.source,
    m.sku,
    p.name,
    m.brand,
    m.article,
    m.barcode,
    m.match_id,
    other_c.source AS other_source,
    other.sku AS other_sku,
    other_p.name AS other_name,
    other.brand AS other_brand,
    other.article AS other_article,
    other.barcode AS other_barcode,
    other.match_id AS other_match_id,
    miss.value AS reason
   FROM ((((((ingest.product_match m
     CROSS JOIN LATERAL jsonb_each_text(m.near_misses) miss(key, value))
     JOIN ingest.product_match other ON ((other.id = (miss.key)::bigint)))
     JOIN ingest.product_row p ON ((p.id = m.id)))
     JOIN ingest.product_row other_p ON ((other_p.id = other.id)))
     JOIN ingest.partition c ON ((c.partition_id = m.partition_id)))
     JOIN ingest.partition other_c ON ((other_c.partition_id = other.partition_id)))
  WHERE ((m.near_misses IS NOT NULL) AND p.is_active AND other_p.is_active AND (NOT (EXISTS ( SELECT
           FROM ingest.offer_terms
          WHERE (offer_terms.departed_partitions && ARRAY[m.partition_id, other.partition_id])))));

COMMENT ON VIEW ingest.match_suggestions IS 'One row per pair of products that nearly match. Settle it with offers.same or offers.different.';

COMMENT ON COLUMN ingest.match_suggestions.source IS 'The source''s name in the config.';

COMMENT ON COLUMN ingest.match_suggestions.sku IS 'The supplier''s own key for the product, as text.';

COMMENT ON COLUMN ingest.match_suggestions.name IS 'The product''s name.';

COMMENT ON COLUMN ingest.match_suggestions.brand IS 'The maker or trade mark.';

COMMENT ON COLUMN ingest.match_suggestions.article IS 'The maker''s article number.';

COMMENT ON COLUMN ingest.match_suggestions.barcode IS 'The barcode, as text.';

COMMENT ON COLUMN ingest.match_suggestions.match_id IS 'The same in every offer of one article, from sweep to sweep; null until the product is matched.';

COMMENT ON COLUMN ingest.match_suggestions.other_source IS 'The other product''s source.';

COMMENT ON COLUMN ingest.match_suggestions.other_sku IS 'The other product''s sku.';

COMMENT ON COLUMN ingest.match_suggestions.other_name IS 'The other product''s name.';

COMMENT ON COLUMN ingest.match_suggestions.other_brand IS 'The other product''s brand.';

COMMENT ON COLUMN ingest.match_suggestions.other_article IS 'The other product''s article.';

COMMENT ON COLUMN ingest.match_suggestions.other_barcode IS 'The other product''s barcode.';

COMMENT ON COLUMN ingest.match_suggestions.other_match_id IS 'The other product''s match_id.';

COMMENT ON COLUMN ingest.match_suggestions.reason IS 'What the two have in common, and why that is not enough.';

CREATE TABLE ingest.monitor (
    is_only_row boolean DEFAULT true NOT NULL,
    ticked_at timestamp with time zone,
    alerts jsonb DEFAULT jsonb_build_object() NOT NULL,
    codes_retried_at timestamp with time zone,
    CONSTRAINT monitor_is_only_row_check CHECK (is_only_row)
);

CREATE TABLE ingest.offer_key (
    key uuid
);

CREATE VIEW ingest.offers AS
 SELECT COALESCE((m.match_id)::text, ((c.source || '/'::text) || p.sku)) AS match_key,
    o.suppliers,
    c.source,
    c.credential,
    p.sku,
    p.name,
    m.brand,
    m.article,
    m.barcode,
    o.price_type,
    o.amount,
    o.currency,
    o.vat_included,
    o.unit,
    o.on_request,
        CASE
            WHEN (verdict.obstacle IS NULL) THEN o.is_cheapest
            ELSE NULL::boolean
        END AS is_cheapest,
    o.quantity,
    o.stock_unit,
    confirmed.price AS price_confirmed_at,
    confirmed.stock AS stock_confirmed_at,
    (EXTRACT(epoch FROM (COALESCE(( SELECT offer_terms.moment
           FROM ingest.offer_terms), now()) - confirmed.price)))::bigint AS price_age_seconds,
    (EXTRACT(epoch FROM (COALESCE(( SELECT offer_terms.moment
           FROM ingest.offer_terms), now()) - confirmed.stock)))::bigint AS stock_age_seconds,
    m.match_id,
    COALESCE(m.reason, ( SELECT max(product_match.reason) AS max
           FROM ingest.product_match
          WHERE (product_match.match_id = m.match_id))) AS match_reason,
    o.unit_price,
    o.base_unit,
    verdict.obstacle AS not_compared,
    o.in_stock,
    o.quantity_min,
    o.unit_currency,
    o.is_competing,
    o.base_quantity_min,
    m.id AS product_id,
    o.standing,
    o.doubt,
        CASE
            WHEN (o.price_type IS NOT NULL) THEN LEAST(confirmed.price, COALESCE(f.stated_at, f.renewed_at))
            ELSE NULL::timestamp with time zone
        END AS as_of,
    o.list_amount,
    o.discount_percent,
    o.publishes_stock,
    o.is_own
   FROM (((((((( SELECT product_match.id,
            product_match.match_id,
            product_match.reason,
            product_match.brand,
            product_match.article,
            product_match.barcode
           FROM ingest.product_match
        UNION ALL
         SELECT product_row.id,
            NULL::bigint,
            NULL::text,
            product_row.brand,
            product_row.article,
            product_row.barcode
           FROM ingest.product_row
          WHERE ((EXISTS ( SELECT
                   FROM ingest.match_backlog)) AND product_row.is_active AND (product_row.id = ANY (ARRAY( SELECT ingest.list_unmatched_products(NULL::bigint) AS list_unmatched_products))))) m
     JOIN ingest.product_row p USING (id))
     JOIN ingest.partition c USING (partition_id))
     LEFT JOIN ingest.partition s ON (((s.source = c.source) AND (s.kind = 'commerce'::text) AND (s.credential = c.credential))))
     LEFT JOIN ingest.swept_file f ON ((f.partition_id = s.partition_id)))
     CROSS JOIN LATERAL ( WITH kept AS MATERIALIZED (
                 SELECT kept_offer.match_id,
                    kept_offer.lone_id,
                    kept_offer.product_id,
                    kept_offer.partition_ids,
                    kept_offer.skus,
                    kept_offer.valid_until,
                    kept_offer.suppliers,
                    kept_offer.price_type,
                    kept_offer.amount,
                    kept_offer.list_amount,
                    kept_offer.discount_percent,
                    kept_offer.currency,
                    kept_offer.vat_included,
                    kept_offer.unit,
                    kept_offer.on_request,
                    kept_offer.unit_price,
                    kept_offer.base_unit,
                    kept_offer.unit_currency,
                    kept_offer.standing,
                    kept_offer.doubt,
                    kept_offer.is_competing,
                    kept_offer.publishes_stock,
                    kept_offer.is_own,
                    kept_offer.changed_at,
                    kept_offer.last_confirmed_at,
                    kept_offer.is_cheapest,
                    kept_offer.not_compared,
                    kept_offer.stock_unit,
                    kept_offer.quantity,
                    kept_offer.quantity_min,
                    kept_offer.in_stock,
                    kept_offer.base_quantity_min,
                    kept_offer.stock_changed_at,
                    kept_offer.stock_last_confirmed_at
                   FROM ingest.kept_offer
                  WHERE ((kept_offer.match_id = m.match_id) AND (kept_offer.product_id = m.id) AND (kept_offer.valid_until > now()) AND (NOT (kept_offer.partition_ids && ARRAY( SELECT ingest.list_changed_catalogs() AS list_changed_catalogs))) AND ((NOT (EXISTS ( SELECT
                           FROM ingest.offer_backlog))) OR ( SELECT bool_and((NOT (sku.sku IN ( SELECT ingest.list_written_skus() AS list_written_skus)))) AS bool_and
                           FROM unnest(kept_offer.skus) sku(sku))))
                )
         SELECT kept.match_id,
            kept.lone_id,
            kept.product_id,
            kept.partition_ids,
            kept.skus,
            kept.valid_until,
            kept.suppliers,
            kept.price_type,
            kept.amount,
            kept.list_amount,
            kept.discount_percent,
            kept.currency,
            kept.vat_included,
            kept.unit,
            kept.on_request,
            kept.unit_price,
            kept.base_unit,
            kept.unit_currency,
            kept.standing,
            kept.doubt,
            kept.is_competing,
            kept.publishes_stock,
            kept.is_own,
            kept.changed_at,
            kept.last_confirmed_at,
            kept.is_cheapest,
            kept.not_compared,
            kept.stock_unit,
            kept.quantity,
            kept.quantity_min,
            kept.in_stock,
            kept.base_quantity_min,
            kept.stock_changed_at,
            kept.stock_last_confirmed_at
           FROM kept
        UNION ALL
         SELECT compare_offer.match_id,
            compare_offer.lone_id,
            compare_offer.product_id,
            compare_offer.partition_ids,
            compare_offer.skus,
            compare_offer.valid_until,
            compare_offer.suppliers,
            compare_offer.price_type,
            compare_offer.amount,
            compare_offer.list_amount,
            compare_offer.discount_percent,
            compare_offer.currency,
            compare_offer.vat_included,
            compare_offer.unit,
            compare_offer.on_request,
            compare_offer.unit_price,
            compare_offer.base_unit,
            compare_offer.unit_currency,
            compare_offer.standing,
            compare_offer.doubt,
            compare_offer.is_competing,
            compare_offer.publishes_stock,
            compare_offer.is_own,
            compare_offer.changed_at,
            compare_offer.last_confirmed_at,
            compare_offer.is_cheapest,
            compare_offer.not_compared,
            compare_offer.stock_unit,
            compare_offer.quantity,
            compare_offer.quantity_min,
            compare_offer.in_stock,
            compare_offer.base_quantity_min,
            compare_offer.stock_changed_at,
            compare_offer.stock_last_confirmed_at
           FROM ingest.compare_offer(COALESCE(m.match_id, (0)::bigint),
                CASE
                    WHEN (m.match_id IS NULL) THEN m.id
                    ELSE (0)::bigint
                END, m.id, ( SELECT offer_key.key
                   FROM ingest.offer_key)) compare_offer(match_id, lone_id, product_id, partition_ids, skus, valid_until, suppliers, price_type, amount, list_amount, discount_percent, currency, vat_included, unit, on_request, unit_price, base_unit, unit_currency, standing, doubt, is_competing, publishes_stock, is_own, changed_at, last_confirmed_at, is_cheapest, not_compared, stock_unit, quantity, quantity_min, in_stock, base_quantity_min, stock_changed_at, stock_last_confirmed_at)
          WHERE (NOT (EXISTS ( SELECT kept.match_id,
                    kept.lone_id,
                    kept.product_id,
                    kept.partition_ids,
                    kept.skus,
                    kept.valid_until,
                    kept.suppliers,
                    kept.price_type,
                    kept.amount,
                    kept.list_amount,
                    kept.discount_percent,
                    kept.currency,
                    kept.vat_included,
                    kept.unit,
                    kept.on_request,
                    kept.unit_price,
                    kept.base_unit,
                    kept.unit_currency,
                    kept.standing,
                    kept.doubt,
                    kept.is_competing,
                    kept.publishes_stock,
                    kept.is_own,
                    kept.changed_at,
                    kept.last_confirmed_at,
                    kept.is_cheapest,
                    kept.not_compared,
                    kept.stock_unit,
                    kept.quantity,
                    kept.quantity_min,
                    kept.in_stock,
                    kept.base_quantity_min,
                    kept.stock_changed_at,
                    kept.stock_last_confirmed_at
                   FROM kept)))) o)
     CROSS JOIN LATERAL ( SELECT
                CASE
                    WHEN (o.price_type IS NOT NULL) THEN COALESCE(o.last_confirmed_at, GREATEST(o.changed_at, s.confirmed_at))
                    ELSE NULL::timestamp with time zone
                END AS price,
            LEAST(o.stock_last_confirmed_at,
                CASE
                    WHEN (o.stock_changed_at IS NOT NULL) THEN NULLIF(GREATEST(o.stock_changed_at, s.confirmed_at), '-infinity'::timestamp with time zone)
                    ELSE NULL::timestamp with time zone
                END) AS stock) confirmed)
     CROSS JOIN LATERAL ( SELECT
                CASE
                    WHEN (o.is_competing AND ((m.match_id IS NULL) OR (( SELECT (EXISTS ( SELECT
                               FROM ingest.match_backlog)) AS "exists") AND (( SELECT (count(*) >= 10000)
                       FROM ingest.list_unmatched_products((10000)::bigint) list_unmatched_products(list_unmatched_products)) OR (m.match_id IN ( SELECT ingest.list_unsettled_matches() AS list_unsettled_matches)))))) THEN 'Products have changed since they were matched. They are matched again when a sweep ends.'::text
                    ELSE o.not_compared
                END AS obstacle) verdict)
  WHERE ((m.match_id IS NULL) OR (NOT (m.id IN ( SELECT unnest(match_backlog.changed_ids) AS unnest
           FROM ingest.match_backlog))));

COMMENT ON VIEW ingest.offers IS 'One row per active product and VAT basis, matched across suppliers, with its price and stock.';

COMMENT ON COLUMN ingest.offers.match_key IS 'match_id as text, or source/sku for a product that is yet to be matched.';

COMMENT ON COLUMN ingest.offers.suppliers IS 'How many of the config''s sources offer this article, not counting our own.';

COMMENT ON COLUMN ingest.offers.source IS 'The source''s name in the config.';

COMMENT ON COLUMN ingest.offers.credential IS 'The name of the account that was swept: the Dagster partition.';

COMMENT ON COLUMN ingest.offers.sku IS 'The supplier''s own key for the product, as text.';

COMMENT ON COLUMN ingest.offers.name IS 'The product''s name.';

COMMENT ON COLUMN ingest.offers.brand IS 'The maker or trade mark.';

COMMENT ON COLUMN ingest.offers.article IS 'The maker''s article number.';

COMMENT ON COLUMN ingest.offers.barcode IS 'The barcode, as text.';

COMMENT ON COLUMN ingest.offers.price_type IS 'Which of the supplier''s prices this is.';

COMMENT ON COLUMN ingest.offers.amount IS 'The price that we pay, after discount_percent; null if the supplier gives no number.';

COMMENT ON COLUMN ingest.offers.currency IS 'The currency; null if unknown.';

COMMENT ON COLUMN ingest.offers.vat_included IS 'Whether the amount includes VAT; null if unknown.';

COMMENT ON COLUMN ingest.offers.unit IS 'The unit of measure, as the supplier spells it.';

COMMENT ON COLUMN ingest.offers.on_request IS 'True if the supplier quotes this price only on request.';

COMMENT ON COLUMN ingest.offers.is_cheapest IS 'Whether it is sound, and no sound offer of the match costs less for a base unit, whatever its stock; null if not_compared gives a reason.';

COMMENT ON COLUMN ingest.offers.quantity IS 'The known quantities of all warehouses, added up; null if none is known or their units differ.';

COMMENT ON COLUMN ingest.offers.stock_unit IS 'The unit of that quantity.';

COMMENT ON COLUMN ingest.offers.price_confirmed_at IS 'The supplier still gave this price at this time or later.';

COMMENT ON COLUMN ingest.offers.stock_confirmed_at IS 'The supplier still gave this stock at this time or later.';

COMMENT ON COLUMN ingest.offers.price_age_seconds IS 'The time since price_confirmed_at.';

COMMENT ON COLUMN ingest.offers.stock_age_seconds IS 'The time since stock_confirmed_at.';

COMMENT ON COLUMN ingest.offers.match_id IS 'The same in every offer of one article, from sweep to sweep; null until the product is matched.';

COMMENT ON COLUMN ingest.offers.match_reason IS 'What joins the products of the match; null if this one is alone.';

COMMENT ON COLUMN ingest.offers.unit_price IS 'The price of one base_unit in unit_currency, with VAT; null if a unit or a rate is unknown.';

COMMENT ON COLUMN ingest.offers.base_unit IS 'What unit_price is for, such as piece, metre or kilogram; null if unknown.';

COMMENT ON COLUMN ingest.offers.not_compared IS 'Why is_cheapest is null.';

COMMENT ON COLUMN ingest.offers.in_stock IS 'Whether any warehouse has some, by a number or by words; null if unknown.';

COMMENT ON COLUMN ingest.offers.quantity_min IS 'At least this many of stock_unit are in stock: >100 counts as 100. Null if unknown.';

COMMENT ON COLUMN ingest.offers.unit_currency IS 'offers.currency in the config, or without it the price''s own.';

COMMENT ON COLUMN ingest.offers.is_competing IS 'True for the one price of a product that is compared, unless it is void.';

COMMENT ON COLUMN ingest.offers.base_quantity_min IS 'quantity_min in base_unit; null if it cannot be converted.';

COMMENT ON COLUMN ingest.offers.product_id IS 'A number for the product, which joins offers to unit_prices.';

COMMENT ON COLUMN ingest.offers.standing IS 'sound, in doubt, or void. Only a sound offer can be the cheapest, and a void one does not compete.';

COMMENT ON COLUMN ingest.offers.doubt IS 'Why it is not sound; null if it is.';

COMMENT ON COLUMN ingest.offers.as_of IS 'When the supplier last stood behind the price: the date of its file, or else the last sweep that confirmed it.';

COMMENT ON COLUMN ingest.offers.list_amount IS 'The price as the supplier gives it, before discount_percent.';

COMMENT ON COLUMN ingest.offers.discount_percent IS 'From the source''s discounts; null if none applies.';

COMMENT ON COLUMN ingest.offers.publishes_stock IS 'False if the source gives no stock for any product.';

COMMENT ON COLUMN ingest.offers.is_own IS 'Whether the source is our own list of products.';

CREATE VIEW ingest.own_offers AS
 SELECT c.source,
    p.sku,
    p.name,
    p.brand,
    p.article,
    m.match_id,
    best.source AS offer_source,
    best.credential AS offer_credential,
    best.sku AS offer_sku,
    best.name AS offer_name,
    best.unit_price,
    best.unit_currency,
    best.base_unit,
    best.list_amount,
    best.discount_percent,
    best.in_stock,
    best.quantity_min,
    best.as_of,
        CASE
            WHEN (m.match_id IS NULL) THEN 'It is yet to be matched.'::text
            WHEN (first.sku IS NULL) THEN 'No supplier lists it.'::text
            ELSE first.why_none
        END AS why_none,
    best.amount,
    best.currency,
    best.vat_included,
    best.unit,
    best.price_type
   FROM (((((ingest.product_row p
     JOIN ingest.partition c USING (partition_id))
     JOIN ingest.source_terms USING (source))
     LEFT JOIN ingest.product_match m ON (((m.id = p.id) AND (NOT (m.id IN ( SELECT unnest(match_backlog.changed_ids) AS unnest
           FROM ingest.match_backlog))))))
     LEFT JOIN LATERAL ( SELECT offers.match_key,
            offers.suppliers,
            offers.source,
            offers.credential,
            offers.sku,
            offers.name,
            offers.brand,
            offers.article,
            offers.barcode,
            offers.price_type,
            offers.amount,
            offers.currency,
            offers.vat_included,
            offers.unit,
            offers.on_request,
            offers.is_cheapest,
            offers.quantity,
            offers.stock_unit,
            offers.price_confirmed_at,
            offers.stock_confirmed_at,
            offers.price_age_seconds,
            offers.stock_age_seconds,
            offers.match_id,
            offers.match_reason,
            offers.unit_price,
            offers.base_unit,
            offers.not_compared,
            offers.in_stock,
            offers.quantity_min,
            offers.unit_currency,
            offers.is_competing,
            offers.base_quantity_min,
            offers.product_id,
            offers.standing,
            offers.doubt,
            offers.as_of,
            offers.list_amount,
            offers.discount_percent,
            offers.publishes_stock,
            offers.is_own,
                CASE
                    WHEN (m.doubt IS NOT NULL) THEN (('It is in doubt: '::text || m.doubt) || '.'::text)
                    WHEN ((NOT offers.is_competing) OR (offers.standing <> 'sound'::text)) THEN format('%s/%s: %s.'::text, offers.source, offers.sku, COALESCE(offers.doubt, 'it has no price'::text))
                    WHEN (offers.not_compared IS DISTINCT FROM 'No other offer has a price.'::text) THEN offers.not_compared
                    WHEN ((ingest.rank_price_type(offers.price_type) = 4) AND (NOT (EXISTS ( SELECT
                       FROM ingest.source_terms t
                      WHERE ((t.source = offers.source) AND (ingest.fold_text(t.price_type) = ingest.fold_text(offers.price_type))))))) THEN format('%s/%s: "%s" is no purchase price.'::text, offers.source, offers.sku, offers.price_type)
                    ELSE NULL::text
                END AS why_none
           FROM ingest.offers
          WHERE ((offers.match_id = m.match_id) AND (NOT offers.is_own))
          ORDER BY (offers.is_cheapest IS NOT TRUE), (NOT offers.is_competing), (offers.standing <> 'sound'::text), (offers.in_stock IS NOT TRUE), offers.source, offers.credential, offers.sku
         LIMIT 1) first ON (true))
     LEFT JOIN LATERAL ( SELECT first.match_key,
            first.suppliers,
            first.source,
            first.credential,
            first.sku,
            first.name,
            first.brand,
            first.article,
            first.barcode,
            first.price_type,
            first.amount,
            first.currency,
            first.vat_included,
            first.unit,
            first.on_request,
            first.is_cheapest,
            first.quantity,
            first.stock_unit,
            first.price_confirmed_at,
            first.stock_confirmed_at,
            first.price_age_seconds,
            first.stock_age_seconds,
            first.match_id,
            first.match_reason,
            first.unit_price,
            first.base_unit,
            first.not_compared,
            first.in_stock,
            first.quantity_min,
            first.unit_currency,
            first.is_competing,
            first.base_quantity_min,
            first.product_id,
            first.standing,
            first.doubt,
            first.as_of,
            first.list_amount,
            first.discount_percent,
            first.publishes_stock,
            first.is_own,
            first.why_none
          WHERE (first.why_none IS NULL)
         OFFSET 0) best ON (true))
  WHERE (p.is_active AND source_terms.is_own);

COMMENT ON VIEW ingest.own_offers IS 'One row per product of a source with `own: true`, with its best sound offer.';

COMMENT ON COLUMN ingest.own_offers.source IS 'The source''s name in the config.';

COMMENT ON COLUMN ingest.own_offers.sku IS 'The supplier''s own key for the product, as text.';

COMMENT ON COLUMN ingest.own_offers.name IS 'The product''s name.';

COMMENT ON COLUMN ingest.own_offers.brand IS 'The maker or trade mark.';

COMMENT ON COLUMN ingest.own_offers.article IS 'The maker''s article number.';

COMMENT ON COLUMN ingest.own_offers.match_id IS 'The same in every offer of one article, from sweep to sweep; null until the product is matched.';

COMMENT ON COLUMN ingest.own_offers.offer_source IS 'The offer''s source.';

COMMENT ON COLUMN ingest.own_offers.offer_credential IS 'The offer''s credential.';

COMMENT ON COLUMN ingest.own_offers.offer_sku IS 'The offer''s sku.';

COMMENT ON COLUMN ingest.own_offers.offer_name IS 'The offer''s name.';

COMMENT ON COLUMN ingest.own_offers.unit_price IS 'The price of one base_unit in unit_currency, with VAT; null if a unit or a rate is unknown.';

COMMENT ON COLUMN ingest.own_offers.unit_currency IS 'offers.currency in the config, or without it the price''s own.';

COMMENT ON COLUMN ingest.own_offers.base_unit IS 'What unit_price is for, such as piece, metre or kilogram; null if unknown.';

COMMENT ON COLUMN ingest.own_offers.list_amount IS 'The price as the supplier gives it, before discount_percent.';

COMMENT ON COLUMN ingest.own_offers.discount_percent IS 'From the source''s discounts; null if none applies.';

COMMENT ON COLUMN ingest.own_offers.in_stock IS 'Whether any warehouse has some, by a number or by words; null if unknown.';

COMMENT ON COLUMN ingest.own_offers.quantity_min IS 'At least this many of stock_unit are in stock: >100 counts as 100. Null if unknown.';

COMMENT ON COLUMN ingest.own_offers.as_of IS 'When the supplier last stood behind the price: the date of its file, or else the last sweep that confirmed it.';

COMMENT ON COLUMN ingest.own_offers.why_none IS 'Why it has no offer; null if it has one.';

COMMENT ON COLUMN ingest.own_offers.amount IS 'The price that we pay, after discount_percent; null if the supplier gives no number.';

COMMENT ON COLUMN ingest.own_offers.currency IS 'The currency; null if unknown.';

COMMENT ON COLUMN ingest.own_offers.vat_included IS 'Whether the amount includes VAT; null if unknown.';

COMMENT ON COLUMN ingest.own_offers.unit IS 'The unit of measure, as the supplier spells it.';

COMMENT ON COLUMN ingest.own_offers.price_type IS 'Which of the supplier''s prices this is.';

ALTER TABLE ingest.partition ALTER COLUMN partition_id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME ingest.partition_partition_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE TABLE ingest.pause (
    subject text NOT NULL,
    is_paused boolean NOT NULL,
    changed_at timestamp with time zone DEFAULT now() NOT NULL,
    paused_by text,
    reason text
);

CREATE VIEW ingest.retirements AS
 SELECT s.source,
    s.credential,
    r.sku,
    v.valid_from AS retired_at,
    v.valid_to AS returned_at
   FROM ((ingest.product_version v
     JOIN ingest.product_row r USING (id))
     JOIN ingest.partition s USING (partition_id))
  WHERE ((NOT v.is_active) AND (v.valid_from < v.valid_to))
UNION ALL
 SELECT s.source,
    s.credential,
    r.sku,
    r.changed_at AS retired_at,
    NULL::timestamp with time zone AS returned_at
   FROM (ingest.product_row r
     JOIN ingest.partition s USING (partition_id))
  WHERE (NOT r.is_active);

COMMENT ON VIEW ingest.retirements IS 'One row per time that a product has retired.';

COMMENT ON COLUMN ingest.retirements.source IS 'The source''s name in the config.';

COMMENT ON COLUMN ingest.retirements.credential IS 'The name of the account that was swept: the Dagster partition.';

COMMENT ON COLUMN ingest.retirements.sku IS 'The supplier''s own key for the product, as text.';

COMMENT ON COLUMN ingest.retirements.retired_at IS 'When the product retired.';

COMMENT ON COLUMN ingest.retirements.returned_at IS 'When it was listed again; null while it is retired.';

CREATE VIEW ingest.price_break_history AS
 WITH state AS NOT MATERIALIZED (
         SELECT s.source,
            s.credential,
            r.sku,
            r.price_type,
            r.min_quantity,
            v.amount,
            v.currency,
            v.on_request,
            v.amount_text,
            v.vat_included,
            v.unit,
            v.vat_rate,
            v.pack_size,
            v.order_multiple,
            v.valid_from,
            v.valid_to
           FROM ((ingest.price_version v
             JOIN ingest.price_row r USING (id))
             JOIN ingest.partition s USING (partition_id))
          WHERE v.is_active
        UNION ALL
         SELECT s.source,
            s.credential,
            r.sku,
            r.price_type,
            r.min_quantity,
            r.amount,
            r.currency,
            r.on_request,
            r.amount_text,
            r.vat_included,
            r.unit,
            r.vat_rate,
            r.pack_size,
            r.order_multiple,
            r.changed_at,
            NULL::timestamp with time zone
           FROM (ingest.price_row r
             JOIN ingest.partition s USING (partition_id))
          WHERE r.is_active
        ), hidden AS NOT MATERIALIZED (
         SELECT retirements.source,
            retirements.credential,
            retirements.sku,
            range_agg(tstzrange(retirements.retired_at, retirements.returned_at)) AS spans
           FROM ingest.retirements
          GROUP BY retirements.source, retirements.credential, retirements.sku
        )
 SELECT state.source,
    state.credential,
    state.sku,
    state.price_type,
    state.min_quantity,
    state.amount,
    state.currency,
    state.on_request,
    state.amount_text,
    state.vat_included,
    state.unit,
    state.vat_rate,
    state.pack_size,
    state.order_multiple,
    state.valid_from,
    state.valid_to
   FROM state
  WHERE (NOT (EXISTS ( SELECT
           FROM ingest.retirements p
          WHERE ((p.source = state.source) AND (p.credential = state.credential) AND (p.sku = state.sku)))))
UNION ALL
 SELECT state.source,
    state.credential,
    state.sku,
    state.price_type,
    state.min_quantity,
    state.amount,
    state.currency,
    state.on_request,
    state.amount_text,
    state.vat_included,
    state.unit,
    state.vat_rate,
    state.pack_size,
    state.order_multiple,
    lower(shown.shown) AS valid_from,
    upper(shown.shown) AS valid_to
   FROM ((state
     JOIN hidden USING (source, credential, sku))
     CROSS JOIN LATERAL unnest((multirange(tstzrange(LEAST(state.valid_from, state.valid_to), state.valid_to)) - hidden.spans)) shown(shown));

COMMENT ON VIEW ingest.price_break_history IS 'One row per value that price_breaks has shown.';

COMMENT ON COLUMN ingest.price_break_history.source IS 'The source''s name in the config.';

COMMENT ON COLUMN ingest.price_break_history.credential IS 'The name of the account that was swept: the Dagster partition.';

COMMENT ON COLUMN ingest.price_break_history.sku IS 'The supplier''s own key for the product, as text.';

COMMENT ON COLUMN ingest.price_break_history.price_type IS 'Which of the supplier''s prices this is.';

COMMENT ON COLUMN ingest.price_break_history.min_quantity IS 'The smallest order to which the price applies; null if the supplier names none.';

COMMENT ON COLUMN ingest.price_break_history.amount IS 'The exact price; null if the supplier gave no number.';

COMMENT ON COLUMN ingest.price_break_history.currency IS 'The currency; null if unknown.';

COMMENT ON COLUMN ingest.price_break_history.on_request IS 'True if the supplier quotes this price only on request.';

COMMENT ON COLUMN ingest.price_break_history.amount_text IS 'The words that the supplier gave in place of a price.';

COMMENT ON COLUMN ingest.price_break_history.vat_included IS 'Whether the amount includes VAT; null if unknown.';

COMMENT ON COLUMN ingest.price_break_history.unit IS 'The unit of measure, as the supplier spells it.';

COMMENT ON COLUMN ingest.price_break_history.vat_rate IS 'The VAT rate, as a percentage; null if unknown.';

COMMENT ON COLUMN ingest.price_break_history.pack_size IS 'How many base units one unit holds; null if unknown.';

COMMENT ON COLUMN ingest.price_break_history.order_multiple IS 'Orders are multiples of this many units; null if unknown.';

COMMENT ON COLUMN ingest.price_break_history.valid_from IS 'When these values were stored.';

COMMENT ON COLUMN ingest.price_break_history.valid_to IS 'When they were replaced or withdrawn; null while they hold.';

CREATE VIEW ingest.price_breaks AS
 SELECT s.source,
    s.credential,
    r.sku,
    r.price_type,
    r.min_quantity,
    r.amount,
    r.currency,
    r.on_request,
    r.amount_text,
    r.vat_included,
    r.unit,
    r.vat_rate,
    r.pack_size,
    r.order_multiple,
    r.changed_at,
    COALESCE(r.last_confirmed_at, GREATEST(r.changed_at, s.confirmed_at)) AS confirmed_at
   FROM ((ingest.price_row r
     JOIN ingest.partition s USING (partition_id))
     LEFT JOIN ingest.partition c ON (((c.source = s.source) AND (c.kind = 'catalog'::text) AND (c.credential = s.credential))))
  WHERE (r.is_active AND (NOT (EXISTS ( SELECT
           FROM ingest.product_row p
          WHERE (((p.partition_id = c.partition_id) AND (p.sku = r.sku)) AND (NOT p.is_active))))));

COMMENT ON VIEW ingest.price_breaks IS 'One row per product, price type and quantity break, without retired products.';

COMMENT ON COLUMN ingest.price_breaks.source IS 'The source''s name in the config.';

COMMENT ON COLUMN ingest.price_breaks.credential IS 'The name of the account that was swept: the Dagster partition.';

COMMENT ON COLUMN ingest.price_breaks.sku IS 'The supplier''s own key for the product, as text.';

COMMENT ON COLUMN ingest.price_breaks.price_type IS 'Which of the supplier''s prices this is.';

COMMENT ON COLUMN ingest.price_breaks.min_quantity IS 'The smallest order to which the price applies; null if the supplier names none.';

COMMENT ON COLUMN ingest.price_breaks.amount IS 'The exact price; null if the supplier gave no number.';

COMMENT ON COLUMN ingest.price_breaks.currency IS 'The currency; null if unknown.';

COMMENT ON COLUMN ingest.price_breaks.on_request IS 'True if the supplier quotes this price only on request.';

COMMENT ON COLUMN ingest.price_breaks.amount_text IS 'The words that the supplier gave in place of a price.';

COMMENT ON COLUMN ingest.price_breaks.vat_included IS 'Whether the amount includes VAT; null if unknown.';

COMMENT ON COLUMN ingest.price_breaks.unit IS 'The unit of measure, as the supplier spells it.';

COMMENT ON COLUMN ingest.price_breaks.vat_rate IS 'The VAT rate, as a percentage; null if unknown.';

COMMENT ON COLUMN ingest.price_breaks.pack_size IS 'How many base units one unit holds; null if unknown.';

COMMENT ON COLUMN ingest.price_breaks.order_multiple IS 'Orders are multiples of this many units; null if unknown.';

COMMENT ON COLUMN ingest.price_breaks.changed_at IS 'When the present values were stored.';

COMMENT ON COLUMN ingest.price_breaks.confirmed_at IS 'The supplier still gave these values at this time or later.';

CREATE VIEW ingest.price_history AS
 WITH hidden AS NOT MATERIALIZED (
         SELECT s.source,
            s.credential,
            tier.sku,
            tier.price_type,
            tier.min_quantity,
            COALESCE(range_agg(offered.span), '{}'::tstzmultirange) AS spans
           FROM (((ingest.price_row tier
             JOIN ingest.price_row other USING (partition_id, sku, price_type))
             JOIN ingest.partition s USING (partition_id))
             LEFT JOIN LATERAL ( SELECT tstzrange(other.changed_at, NULL::timestamp with time zone) AS tstzrange
                  WHERE other.is_active
                UNION ALL
                 SELECT tstzrange(LEAST(price_version.valid_from, price_version.valid_to), price_version.valid_to) AS tstzrange
                   FROM ingest.price_version
                  WHERE ((price_version.id = other.id) AND price_version.is_active)) offered(span) ON ((COALESCE(other.min_quantity, ('-1'::integer)::numeric) < tier.min_quantity)))
          WHERE (tier.min_quantity IS NOT NULL)
          GROUP BY s.source, s.credential, tier.sku, tier.price_type, tier.min_quantity
        )
 SELECT price_break_history.source,
    price_break_history.credential,
    price_break_history.sku,
    price_break_history.price_type,
    price_break_history.amount,
    price_break_history.currency,
    price_break_history.on_request,
    price_break_history.amount_text,
    price_break_history.vat_included,
    price_break_history.unit,
    price_break_history.valid_from,
    price_break_history.valid_to,
    price_break_history.min_quantity,
    price_break_history.vat_rate,
    price_break_history.pack_size,
    price_break_history.order_multiple
   FROM ingest.price_break_history
  WHERE (price_break_history.min_quantity IS NULL)
UNION ALL
 SELECT price_break_history.source,
    price_break_history.credential,
    price_break_history.sku,
    price_break_history.price_type,
    price_break_history.amount,
    price_break_history.currency,
    price_break_history.on_request,
    price_break_history.amount_text,
    price_break_history.vat_included,
    price_break_history.unit,
    lower(shown.shown) AS valid_from,
    upper(shown.shown) AS valid_to,
    price_break_history.min_quantity,
    price_break_history.vat_rate,
    price_break_history.pack_size,
    price_break_history.order_multiple
   FROM ((ingest.price_break_history
     JOIN hidden USING (source, credential, sku, price_type, min_quantity))
     CROSS JOIN LATERAL unnest((multirange(tstzrange(LEAST(price_break_history.valid_from, price_break_history.valid_to), price_break_history.valid_to)) - hidden.spans)) shown(shown))
  WHERE (price_break_history.min_quantity IS NOT NULL);

COMMENT ON VIEW ingest.price_history IS 'One row per value that prices has shown. A withdrawn price or a retired product leaves a gap.';

COMMENT ON COLUMN ingest.price_history.source IS 'The source''s name in the config.';

COMMENT ON COLUMN ingest.price_history.credential IS 'The name of the account that was swept: the Dagster partition.';

COMMENT ON COLUMN ingest.price_history.sku IS 'The supplier''s own key for the product, as text.';

COMMENT ON COLUMN ingest.price_history.price_type IS 'Which of the supplier''s prices this is.';

COMMENT ON COLUMN ingest.price_history.amount IS 'The exact price; null if the supplier gave no number.';

COMMENT ON COLUMN ingest.price_history.currency IS 'The currency; null if unknown.';

COMMENT ON COLUMN ingest.price_history.on_request IS 'True if the supplier quotes this price only on request.';

COMMENT ON COLUMN ingest.price_history.amount_text IS 'The words that the supplier gave in place of a price.';

COMMENT ON COLUMN ingest.price_history.vat_included IS 'Whether the amount includes VAT; null if unknown.';

COMMENT ON COLUMN ingest.price_history.unit IS 'The unit of measure, as the supplier spells it.';

COMMENT ON COLUMN ingest.price_history.valid_from IS 'When these values were stored.';

COMMENT ON COLUMN ingest.price_history.valid_to IS 'When they were replaced or withdrawn; null while they hold.';

COMMENT ON COLUMN ingest.price_history.min_quantity IS 'The smallest order to which the price applies; null if the supplier names none.';

COMMENT ON COLUMN ingest.price_history.vat_rate IS 'The VAT rate, as a percentage; null if unknown.';

COMMENT ON COLUMN ingest.price_history.pack_size IS 'How many base units one unit holds; null if unknown.';

COMMENT ON COLUMN ingest.price_history.order_multiple IS 'Orders are multiples of this many units; null if unknown.';

CREATE VIEW ingest.price_changes AS
 WITH intricate AS NOT MATERIALIZED (
         SELECT s.source,
            s.credential,
            r.sku,
            r.price_type
           FROM (ingest.price_row r
             JOIN ingest.partition s USING (partition_id))
          WHERE (r.min_quantity IS NOT NULL)
        UNION
         SELECT s.source,
            s.credential,
            r.sku,
            r.price_type
           FROM (((ingest.retirements p_1
             JOIN ingest.partition s USING (source, credential))
             JOIN ingest.price_row r USING (partition_id, sku))
             JOIN ingest.price_version v USING (id))
          WHERE (v.valid_to <@ tstzrange(p_1.retired_at, p_1.returned_at))
        ), move AS NOT MATERIALIZED (
         SELECT s.source,
            s.credential,
            r.sku,
            r.price_type,
            old.amount AS old_amount,
            new.amount AS new_amount,
            old.currency AS old_currency,
            new.currency,
            new.on_request,
            old.valid_to AS changed_at
           FROM (((ingest.price_version old
             JOIN ingest.price_row r USING (id))
             JOIN ingest.partition s USING (partition_id))
             CROSS JOIN LATERAL ( SELECT price_version.amount,
                    price_version.currency,
                    price_version.on_request
                   FROM ingest.price_version
                  WHERE ((price_version.id = old.id) AND (price_version.valid_from = old.valid_to))
                UNION ALL
                 SELECT r.amount,
                    r.currency,
                    r.on_request
                  WHERE (r.changed_at = old.valid_to)) new)
          WHERE (NOT (EXISTS ( SELECT
                   FROM intricate i
                  WHERE ((i.source = s.source) AND (i.credential = s.credential) AND (i.sku = r.sku) AND (i.price_type = r.price_type)))))
        UNION ALL
         SELECT shown.source,
            shown.credential,
            shown.sku,
            shown.price_type,
            shown.old_amount,
            shown.amount,
            shown.old_currency,
            shown.currency,
            shown.on_request,
            shown.valid_from
           FROM ( SELECT price_history.source,
                    price_history.credential,
                    price_history.sku,
                    price_history.price_type,
                    price_history.amount,
                    price_history.currency,
                    price_history.on_request,
                    price_history.valid_from,
                    lag(price_history.amount) OVER in_order AS old_amount,
                    lag(price_history.currency) OVER in_order AS old_currency,
                    row_number() OVER in_order AS place
                   FROM (ingest.price_history
                     JOIN intricate USING (source, credential, sku, price_type))
                  WINDOW in_order AS (PARTITION BY price_history.source, price_history.credential, price_history.sku, price_history.price_type ORDER BY price_history.valid_from)) shown
          WHERE (shown.place > 1)
        )
 SELECT m.source,
    m.credential,
    m.sku,
    p.name,
    m.price_type,
    m.old_amount,
    m.new_amount,
    m.old_currency,
    m.currency,
        CASE
            WHEN (NOT (m.old_currency IS DISTINCT FROM m.currency)) THEN round((((m.new_amount / NULLIF(m.old_amount, (0)::numeric)) - (1)::numeric) * (100)::numeric), 2)
            ELSE NULL::numeric
        END AS change_percent,
    m.on_request,
    m.changed_at
   FROM ((move m
     LEFT JOIN ingest.partition c ON (((c.source = m.source) AND (c.kind = 'catalog'::text) AND (c.credential = m.credential))))
     LEFT JOIN ingest.product_row p ON (((p.partition_id = c.partition_id) AND (p.sku = m.sku))))
  WHERE ((m.old_amount IS DISTINCT FROM m.new_amount) OR (m.old_currency IS DISTINCT FROM m.currency));

COMMENT ON VIEW ingest.price_changes IS 'One row per move of a price''s amount or currency.';

COMMENT ON COLUMN ingest.price_changes.source IS 'The source''s name in the config.';

COMMENT ON COLUMN ingest.price_changes.credential IS 'The name of the account that was swept: the Dagster partition.';

COMMENT ON COLUMN ingest.price_changes.sku IS 'The supplier''s own key for the product, as text.';

COMMENT ON COLUMN ingest.price_changes.name IS 'The product''s name.';

COMMENT ON COLUMN ingest.price_changes.price_type IS 'Which of the supplier''s prices this is.';

COMMENT ON COLUMN ingest.price_changes.old_amount IS 'The price before; null if there was no number.';

COMMENT ON COLUMN ingest.price_changes.new_amount IS 'The price after; null if there is no number.';

COMMENT ON COLUMN ingest.price_changes.old_currency IS 'The currency before.';

COMMENT ON COLUMN ingest.price_changes.currency IS 'The currency; null if unknown.';

COMMENT ON COLUMN ingest.price_changes.change_percent IS 'The move, from the old price; null if either is null or the currency changed.';

COMMENT ON COLUMN ingest.price_changes.on_request IS 'True if the supplier quotes this price only on request.';

COMMENT ON COLUMN ingest.price_changes.changed_at IS 'When the new price was stored.';

CREATE VIEW ingest.prices AS
 SELECT s.source,
    s.credential,
    r.sku,
    r.price_type,
    r.amount,
    r.currency,
    r.on_request,
    r.amount_text,
    r.vat_included,
    r.unit,
    r.changed_at,
    COALESCE(r.last_confirmed_at, GREATEST(r.changed_at, s.confirmed_at)) AS confirmed_at,
    r.min_quantity,
    r.vat_rate,
    r.pack_size,
    r.order_multiple
   FROM ((ingest.price_row r
     JOIN ingest.partition s USING (partition_id))
     LEFT JOIN ingest.partition c ON (((c.source = s.source) AND (c.kind = 'catalog'::text) AND (c.credential = s.credential))))
  WHERE (r.is_active AND (NOT (EXISTS ( SELECT
           FROM ingest.product_row p
          WHERE (((p.partition_id = c.partition_id) AND (p.sku = r.sku)) AND (NOT p.is_active))))) AND (NOT (EXISTS ( SELECT
           FROM (ingest.price_row tier
             JOIN ingest.price_row smaller USING (partition_id, sku, price_type))
          WHERE ((tier.id = r.id) AND (tier.min_quantity IS NOT NULL) AND smaller.is_active AND (COALESCE(smaller.min_quantity, ('-1'::integer)::numeric) < tier.min_quantity))))));

COMMENT ON VIEW ingest.prices IS 'One row per product and price type: the price for the smallest order. Without retired products.';

COMMENT ON COLUMN ingest.prices.source IS 'The source''s name in the config.';

COMMENT ON COLUMN ingest.prices.credential IS 'The name of the account that was swept: the Dagster partition.';

COMMENT ON COLUMN ingest.prices.sku IS 'The supplier''s own key for the product, as text.';

COMMENT ON COLUMN ingest.prices.price_type IS 'Which of the supplier''s prices this is.';

COMMENT ON COLUMN ingest.prices.amount IS 'The exact price; null if the supplier gave no number.';

COMMENT ON COLUMN ingest.prices.currency IS 'The currency; null if unknown.';

COMMENT ON COLUMN ingest.prices.on_request IS 'True if the supplier quotes this price only on request.';

COMMENT ON COLUMN ingest.prices.amount_text IS 'The words that the supplier gave in place of a price.';

COMMENT ON COLUMN ingest.prices.vat_included IS 'Whether the amount includes VAT; null if unknown.';

COMMENT ON COLUMN ingest.prices.unit IS 'The unit of measure, as the supplier spells it.';

COMMENT ON COLUMN ingest.prices.changed_at IS 'When the present values were stored.';

COMMENT ON COLUMN ingest.prices.confirmed_at IS 'The supplier still gave these values at this time or later.';

COMMENT ON COLUMN ingest.prices.min_quantity IS 'The smallest order to which the price applies; null if the supplier names none.';

COMMENT ON COLUMN ingest.prices.vat_rate IS 'The VAT rate, as a percentage; null if unknown.';

COMMENT ON COLUMN ingest.prices.pack_size IS 'How many base units one unit holds; null if unknown.';

COMMENT ON COLUMN ingest.prices.order_multiple IS 'Orders are multiples of this many units; null if unknown.';

CREATE TABLE ingest.problem (
    kind text NOT NULL,
    subject text NOT NULL,
    severity text DEFAULT 'error'::text NOT NULL,
    title text NOT NULL,
    cause text DEFAULT ''::text NOT NULL,
    remedy text DEFAULT ''::text NOT NULL,
    since timestamp with time zone NOT NULL,
    last_error text,
    run_id text,
    sweep_id bigint,
    assets text[] DEFAULT '{}'::text[] NOT NULL,
    check_name text,
    path text DEFAULT '/'::text NOT NULL,
    job jsonb,
    figure bigint DEFAULT 0 NOT NULL,
    details json DEFAULT json_build_array() NOT NULL,
    alerting text DEFAULT 'at once'::text NOT NULL,
    muted_because text,
    gravity bigint DEFAULT 0 NOT NULL,
    ending jsonb,
    other_job jsonb,
    outage jsonb,
    causes text[] DEFAULT '{}'::text[] NOT NULL,
    page text,
    CONSTRAINT problem_severity_check CHECK ((severity = ANY (ARRAY['error'::text, 'warning'::text, 'notice'::text])))
);

CREATE VIEW ingest.problems AS
 SELECT kind,
    subject,
    severity,
    title,
    cause,
    remedy,
    since,
    last_error,
    run_id
   FROM ingest.problem
  WHERE (ending IS NULL);

COMMENT ON VIEW ingest.problems IS 'One row per problem that is open now. The checks, the alerts and the status page show these.';

COMMENT ON COLUMN ingest.problems.kind IS 'The kind of problem, such as stale or held.';

COMMENT ON COLUMN ingest.problems.subject IS 'What has it: a partition, a source, a source and credential, or marking codes.';

COMMENT ON COLUMN ingest.problems.severity IS 'error or warning, which fail a check; or notice, which does not.';

COMMENT ON COLUMN ingest.problems.title IS 'The problem in one line.';

COMMENT ON COLUMN ingest.problems.cause IS 'What happened.';

COMMENT ON COLUMN ingest.problems.remedy IS 'What to do, with the job or command that does it.';

COMMENT ON COLUMN ingest.problems.since IS 'When it began.';

COMMENT ON COLUMN ingest.problems.last_error IS 'The last error that bears on it; null if there was none.';

COMMENT ON COLUMN ingest.problems.run_id IS 'The Dagster run that shows it; null if there is none.';

CREATE VIEW ingest.products AS
 SELECT s.source,
    s.credential,
    r.sku,
    r.name,
    r.brand,
    r.article,
    r.barcode,
    r.unit,
    r.attributes,
    r.is_active,
    r.changed_at,
    COALESCE(r.last_confirmed_at, GREATEST(r.changed_at, s.confirmed_at)) AS confirmed_at,
    r.pack_size,
    r.order_multiple
   FROM (ingest.product_row r
     JOIN ingest.partition s USING (partition_id));

COMMENT ON VIEW ingest.products IS 'One row per product that a supplier lists or once listed.';

COMMENT ON COLUMN ingest.products.source IS 'The source''s name in the config.';

COMMENT ON COLUMN ingest.products.credential IS 'The name of the account that was swept: the Dagster partition.';

COMMENT ON COLUMN ingest.products.sku IS 'The supplier''s own key for the product, as text.';

COMMENT ON COLUMN ingest.products.name IS 'The product''s name.';

COMMENT ON COLUMN ingest.products.brand IS 'The maker or trade mark.';

COMMENT ON COLUMN ingest.products.article IS 'The maker''s article number.';

COMMENT ON COLUMN ingest.products.barcode IS 'The barcode, as text.';

COMMENT ON COLUMN ingest.products.unit IS 'The unit of measure, as the supplier spells it.';

COMMENT ON COLUMN ingest.products.attributes IS 'The fields of the record that are neither mapped nor ignored.';

COMMENT ON COLUMN ingest.products.is_active IS 'False once the product has retired.';

COMMENT ON COLUMN ingest.products.changed_at IS 'When the present values were stored.';

COMMENT ON COLUMN ingest.products.confirmed_at IS 'The supplier still gave these values at this time or later.';

COMMENT ON COLUMN ingest.products.pack_size IS 'How many base units one unit holds; null if unknown.';

COMMENT ON COLUMN ingest.products.order_multiple IS 'Orders are multiples of this many units; null if unknown.';

CREATE VIEW ingest.product_history AS
 SELECT s.source,
    s.credential,
    r.sku,
    v.name,
    v.brand,
    v.article,
    v.barcode,
    v.unit,
    v.attributes,
    v.is_active,
    v.valid_from,
    v.valid_to,
    v.pack_size,
    v.order_multiple
   FROM ((ingest.product_version v
     JOIN ingest.product_row r USING (id))
     JOIN ingest.partition s USING (partition_id))
UNION ALL
 SELECT products.source,
    products.credential,
    products.sku,
    products.name,
    products.brand,
    products.article,
    products.barcode,
    products.unit,
    products.attributes,
    products.is_active,
    products.changed_at AS valid_from,
    NULL::timestamp with time zone AS valid_to,
    products.pack_size,
    products.order_multiple
   FROM ingest.products;

COMMENT ON VIEW ingest.product_history IS 'One row per state that a product has been in, retired included.';

COMMENT ON COLUMN ingest.product_history.source IS 'The source''s name in the config.';

COMMENT ON COLUMN ingest.product_history.credential IS 'The name of the account that was swept: the Dagster partition.';

COMMENT ON COLUMN ingest.product_history.sku IS 'The supplier''s own key for the product, as text.';

COMMENT ON COLUMN ingest.product_history.name IS 'The product''s name.';

COMMENT ON COLUMN ingest.product_history.brand IS 'The maker or trade mark.';

COMMENT ON COLUMN ingest.product_history.article IS 'The maker''s article number.';

COMMENT ON COLUMN ingest.product_history.barcode IS 'The barcode, as text.';

COMMENT ON COLUMN ingest.product_history.unit IS 'The unit of measure, as the supplier spells it.';

COMMENT ON COLUMN ingest.product_history.attributes IS 'The fields of the record that are neither mapped nor ignored.';

COMMENT ON COLUMN ingest.product_history.is_active IS 'False once the product has retired.';

COMMENT ON COLUMN ingest.product_history.valid_from IS 'When these values were stored.';

COMMENT ON COLUMN ingest.product_history.valid_to IS 'When they were replaced or withdrawn; null while they hold.';

COMMENT ON COLUMN ingest.product_history.pack_size IS 'How many base units one unit holds; null if unknown.';

COMMENT ON COLUMN ingest.product_history.order_multiple IS 'Orders are multiples of this many units; null if unknown.';

CREATE TABLE ingest.product_intake (
    partition_id integer NOT NULL,
    added_at timestamp with time zone DEFAULT now() NOT NULL,
    first_id bigint NOT NULL,
    last_id bigint NOT NULL
);

CREATE VIEW ingest.quarantine AS
 SELECT s.source,
    s.credential,
    s.kind,
    q.sku,
    q.reason,
    q.payload,
    q.first_seen_at,
    q.last_seen_at,
    q.sweep_id,
    q.cause
   FROM (ingest.quarantined_record q
     JOIN ingest.partition s USING (partition_id));

COMMENT ON VIEW ingest.quarantine IS 'One row per distinct record that could not be stored.';

COMMENT ON COLUMN ingest.quarantine.source IS 'The source''s name in the config.';

COMMENT ON COLUMN ingest.quarantine.credential IS 'The name of the account that was swept: the Dagster partition.';

COMMENT ON COLUMN ingest.quarantine.kind IS 'catalog or commerce.';

COMMENT ON COLUMN ingest.quarantine.sku IS 'The supplier''s own key for the product, as text.';

COMMENT ON COLUMN ingest.quarantine.reason IS 'Why the record could not be stored.';

COMMENT ON COLUMN ingest.quarantine.payload IS 'The record as received, with secrets concealed.';

COMMENT ON COLUMN ingest.quarantine.first_seen_at IS 'When the record was first quarantined.';

COMMENT ON COLUMN ingest.quarantine.last_seen_at IS 'When the supplier last sent it.';

COMMENT ON COLUMN ingest.quarantine.sweep_id IS 'The sweep''s number; in quarantine, the last sweep that met the record.';

COMMENT ON COLUMN ingest.quarantine.cause IS 'The reason without the record''s own values, to group by.';

CREATE TABLE ingest.repricing (
    partition_id integer NOT NULL,
    changed_at timestamp with time zone NOT NULL
);

CREATE TABLE ingest.request_budget (
    host text NOT NULL,
    last_slot_at timestamp with time zone NOT NULL,
    gap interval NOT NULL,
    gap_expires_at timestamp with time zone NOT NULL,
    paused_until timestamp with time zone DEFAULT '-infinity'::timestamp with time zone NOT NULL,
    pause_reason text,
    requests bigint DEFAULT 1 NOT NULL,
    waited interval DEFAULT '00:00:00'::interval NOT NULL,
    pauses bigint DEFAULT 0 NOT NULL
)
WITH (fillfactor='10');

CREATE TABLE ingest.schema_migration (
    version integer NOT NULL,
    applied_at timestamp with time zone DEFAULT now() NOT NULL
);

CREATE TABLE ingest.search_backlog (
    new_ids int8range,
    changed_ids bigint[],
    CONSTRAINT search_backlog_check CHECK ((num_nulls(new_ids, changed_ids) = 1))
);

CREATE TABLE ingest.search_term (
    term text NOT NULL COLLATE pg_catalog."C",
    products bytea NOT NULL
);
ALTER TABLE ONLY ingest.search_term ALTER COLUMN products SET STORAGE EXTERNAL;

CREATE TABLE ingest.seen_rows (
    sweep_id bigint NOT NULL,
    ids bigint[] NOT NULL,
    listing integer DEFAULT 0 NOT NULL,
    places bigint[]
);
ALTER TABLE ONLY ingest.seen_rows ALTER COLUMN ids SET STORAGE EXTERNAL;
ALTER TABLE ONLY ingest.seen_rows ALTER COLUMN places SET STORAGE EXTERNAL;

CREATE VIEW ingest.stock AS
 SELECT s.source,
    s.credential,
    r.sku,
    NULLIF(r.warehouse, ''::text) AS warehouse,
    r.quantity,
    r.unit,
    r.quantity_text,
    r.warehouse_name,
    r.changed_at,
    COALESCE(r.last_confirmed_at, GREATEST(r.changed_at, s.confirmed_at)) AS confirmed_at
   FROM ((ingest.stock_row r(id, fingerprint, sweep_id, changed_at, last_confirmed_at, scope_id, missed_sweeps, is_active, sku, warehouse, quantity, quantity_text, unit, warehouse_name)
     JOIN ingest.partition s(scope_id, source, kind, credential, watched_since, confirmed_at, complete_stock, watched_cron, owed_since, is_schedule_off) USING (scope_id))
     LEFT JOIN ingest.partition c ON (((c.source = s.source) AND (c.kind = 'catalog'::text) AND (c.credential = s.credential))))
  WHERE (r.is_active AND (NOT (EXISTS ( SELECT
           FROM ingest.product_row p
          WHERE (((p.partition_id = c.partition_id) AND (p.sku = r.sku)) AND (NOT p.is_active))))));

COMMENT ON VIEW ingest.stock IS 'One row per product and warehouse, without retired products.';

COMMENT ON COLUMN ingest.stock.source IS 'The source''s name in the config.';

COMMENT ON COLUMN ingest.stock.credential IS 'The name of the account that was swept: the Dagster partition.';

COMMENT ON COLUMN ingest.stock.sku IS 'The supplier''s own key for the product, as text.';

COMMENT ON COLUMN ingest.stock.warehouse IS 'The supplier''s key for the warehouse; null if it names none.';

COMMENT ON COLUMN ingest.stock.quantity IS 'The exact quantity; null if the supplier gave no number.';

COMMENT ON COLUMN ingest.stock.unit IS 'The unit of measure, as the supplier spells it.';

COMMENT ON COLUMN ingest.stock.quantity_text IS 'The words that the supplier gave in place of a quantity.';

COMMENT ON COLUMN ingest.stock.warehouse_name IS 'The warehouse''s name, where the supplier gives one.';

COMMENT ON COLUMN ingest.stock.changed_at IS 'When the present values were stored.';

COMMENT ON COLUMN ingest.stock.confirmed_at IS 'The supplier still gave these values at this time or later.';

CREATE TABLE ingest.stock_version (
    id bigint NOT NULL,
    valid_from timestamp with time zone NOT NULL,
    valid_to timestamp with time zone NOT NULL,
    is_active boolean NOT NULL,
    quantity numeric,
    quantity_text text,
    unit text,
    warehouse_name text
);

CREATE VIEW ingest.stock_history AS
 WITH state AS NOT MATERIALIZED (
         SELECT s.source,
            s.credential,
            r.sku,
            r.warehouse,
            v.quantity,
            v.unit,
            v.quantity_text,
            v.warehouse_name,
            v.valid_from,
            v.valid_to
           FROM ((ingest.stock_version v
             JOIN ingest.stock_row r USING (id))
             JOIN ingest.partition s USING (partition_id))
          WHERE v.is_active
        UNION ALL
         SELECT s.source,
            s.credential,
            r.sku,
            r.warehouse,
            r.quantity,
            r.unit,
            r.quantity_text,
            r.warehouse_name,
            r.changed_at,
            NULL::timestamp with time zone
           FROM (ingest.stock_row r
             JOIN ingest.partition s USING (partition_id))
          WHERE r.is_active
        ), hidden AS NOT MATERIALIZED (
         SELECT retirements.source,
            retirements.credential,
            retirements.sku,
            range_agg(tstzrange(retirements.retired_at, retirements.returned_at)) AS spans
           FROM ingest.retirements
          GROUP BY retirements.source, retirements.credential, retirements.sku
        )
 SELECT state.source,
    state.credential,
    state.sku,
    NULLIF(state.warehouse, ''::text) AS warehouse,
    state.quantity,
    state.unit,
    state.quantity_text,
    state.warehouse_name,
    state.valid_from,
    state.valid_to
   FROM state
  WHERE (NOT (EXISTS ( SELECT
           FROM ingest.retirements p
          WHERE ((p.source = state.source) AND (p.credential = state.credential) AND (p.sku = state.sku)))))
UNION ALL
 SELECT state.source,
    state.credential,
    state.sku,
    NULLIF(state.warehouse, ''::text) AS warehouse,
    state.quantity,
    state.unit,
    state.quantity_text,
    state.warehouse_name,
    lower(shown.shown) AS valid_from,
    upper(shown.shown) AS valid_to
   FROM ((state
     JOIN hidden USING (source, credential, sku))
     CROSS JOIN LATERAL unnest((multirange(tstzrange(LEAST(state.valid_from, state.valid_to), state.valid_to)) - hidden.spans)) shown(shown));

COMMENT ON VIEW ingest.stock_history IS 'One row per level that stock has shown. A withdrawn row or a retired product leaves a gap.';

COMMENT ON COLUMN ingest.stock_history.source IS 'The source''s name in the config.';

COMMENT ON COLUMN ingest.stock_history.credential IS 'The name of the account that was swept: the Dagster partition.';

COMMENT ON COLUMN ingest.stock_history.sku IS 'The supplier''s own key for the product, as text.';

COMMENT ON COLUMN ingest.stock_history.warehouse IS 'The supplier''s key for the warehouse; null if it names none.';

COMMENT ON COLUMN ingest.stock_history.quantity IS 'The exact quantity; null if the supplier gave no number.';

COMMENT ON COLUMN ingest.stock_history.unit IS 'The unit of measure, as the supplier spells it.';

COMMENT ON COLUMN ingest.stock_history.quantity_text IS 'The words that the supplier gave in place of a quantity.';

COMMENT ON COLUMN ingest.stock_history.warehouse_name IS 'The warehouse''s name, where the supplier gives one.';

COMMENT ON COLUMN ingest.stock_history.valid_from IS 'When these values were stored.';

COMMENT ON COLUMN ingest.stock_history.valid_to IS 'When they were replaced or withdrawn; null while they hold.';

CREATE TABLE ingest.sweep_aside (
    sweep_id bigint NOT NULL,
    listing_digest bigint NOT NULL,
    number bigint NOT NULL,
    key_digest bigint NOT NULL,
    entry text NOT NULL
);

CREATE TABLE ingest.sweep_lots (
    sweep_id bigint NOT NULL,
    lots json NOT NULL,
    spared_skus text[] NOT NULL
);

CREATE TABLE ingest.sweep_page (
    sweep_id bigint NOT NULL,
    page integer NOT NULL,
    position_digest bigint NOT NULL,
    keys_digest bigint,
    content_digest bigint,
    record_keys bytea,
    record_contents bytea
);
ALTER TABLE ONLY ingest.sweep_page ALTER COLUMN record_keys SET STORAGE EXTERNAL;
ALTER TABLE ONLY ingest.sweep_page ALTER COLUMN record_contents SET STORAGE EXTERNAL;

ALTER TABLE ingest.sweep ALTER COLUMN sweep_id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME ingest.sweep_sweep_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE VIEW ingest.sweeps AS
 SELECT w.sweep_id,
    s.source,
    s.credential,
    s.kind,
    live.state,
    w.is_full,
    w.run_id,
    w.stale_threshold_seconds,
    w.started_at,
    w.updated_at,
    w.finished_at,
    w.not_before,
    w.message,
    w.restart_reason,
    w.resumes,
    w.resumed_from,
    w.pages,
    w.records,
    w.expected_records,
    w.added,
    w.changed,
    w.retired,
    w.quarantined,
    w.duplicates,
    w.total_change,
    w.watermark,
        CASE live.state
            WHEN 'running'::text THEN w.waiting_for
            WHEN 'paused'::text THEN w.message
            ELSE NULL::text
        END AS waiting_for,
    live.records_per_second,
        CASE
            WHEN ((live.state = 'running'::text) AND (w.expected_records > w.records)) THEN (((w.expected_records - w.records))::double precision / live.records_per_second)
            ELSE NULL::double precision
        END AS eta_seconds,
    w.shortfall,
    w.caveat,
    w.missing,
    w.active_seconds,
    w.counts,
    w.skipped_parents,
    w.held,
    w.verdict
   FROM ((ingest.sweep w
     JOIN ingest.partition s USING (partition_id))
     CROSS JOIN LATERAL ( SELECT
                CASE
                    WHEN ((w.state = 'running'::text) AND (NOT (w.partition_id IN ( SELECT partition_locks.partition_id
                       FROM ingest.partition_locks() partition_locks(partition_id, pid, run_id))))) THEN 'interrupted'::text
                    ELSE w.state
                END AS state,
            ((NULLIF((w.records - w.records_before_run), 0))::double precision / GREATEST((EXTRACT(epoch FROM (w.updated_at - w.run_started_at)))::double precision, (0.001)::double precision)) AS records_per_second) live);

COMMENT ON VIEW ingest.sweeps IS 'One row per sweep, however many runs it took.';

COMMENT ON COLUMN ingest.sweeps.sweep_id IS 'The sweep''s number; in quarantine, the last sweep that met the record.';

COMMENT ON COLUMN ingest.sweeps.source IS 'The source''s name in the config.';

COMMENT ON COLUMN ingest.sweeps.credential IS 'The name of the account that was swept: the Dagster partition.';

COMMENT ON COLUMN ingest.sweeps.kind IS 'catalog or commerce.';

COMMENT ON COLUMN ingest.sweeps.state IS 'running, paused, failed, interrupted or cancelled while unfinished; then complete, expired or abandoned.';

COMMENT ON COLUMN ingest.sweeps.is_full IS 'False if the sweep asked only for changes.';

COMMENT ON COLUMN ingest.sweeps.run_id IS 'The Dagster run that last worked on the sweep.';

COMMENT ON COLUMN ingest.sweeps.stale_threshold_seconds IS 'The threshold in that run''s config.';

COMMENT ON COLUMN ingest.sweeps.started_at IS 'When the sweep''s first run began it.';

COMMENT ON COLUMN ingest.sweeps.updated_at IS 'When it last saved a page or changed state.';

COMMENT ON COLUMN ingest.sweeps.finished_at IS 'When it ended; null while it has a cursor.';

COMMENT ON COLUMN ingest.sweeps.not_before IS 'When a paused sweep may go on.';

COMMENT ON COLUMN ingest.sweeps.message IS 'Why it failed, paused or was given up.';

COMMENT ON COLUMN ingest.sweeps.restart_reason IS 'Why it began in place of an unfinished sweep.';

COMMENT ON COLUMN ingest.sweeps.resumes IS 'How many later runs took it up.';

COMMENT ON COLUMN ingest.sweeps.resumed_from IS 'The page at which the last of those began; null if there was none.';

COMMENT ON COLUMN ingest.sweeps.pages IS 'Pages saved.';

COMMENT ON COLUMN ingest.sweeps.records IS 'Records on those pages, good and bad.';

COMMENT ON COLUMN ingest.sweeps.expected_records IS 'Records in all, by the supplier''s totals or the previous sweep; null if unknown.';

COMMENT ON COLUMN ingest.sweeps.added IS 'Rows stored for the first time.';

COMMENT ON COLUMN ingest.sweeps.changed IS 'Rows that got new values, came back, or went to zero stock.';

COMMENT ON COLUMN ingest.sweeps.retired IS 'Products retired, or price and stock rows closed.';

COMMENT ON COLUMN ingest.sweeps.quarantined IS 'Records that could not be stored.';

COMMENT ON COLUMN ingest.sweeps.duplicates IS 'Rows whose key the sweep had already seen.';

COMMENT ON COLUMN ingest.sweeps.total_change IS 'How the supplier''s total moved during the sweep; null if it held steady.';

COMMENT ON COLUMN ingest.sweeps.watermark IS 'The date or revision from which the next incremental sweep asks.';

COMMENT ON COLUMN ingest.sweeps.waiting_for IS 'What holds up the next page; null if nothing has for a second.';

COMMENT ON COLUMN ingest.sweeps.records_per_second IS 'The speed of the last run; null until it saves a record.';

COMMENT ON COLUMN ingest.sweeps.eta_seconds IS 'How long the rest should take at that speed; null if unknown.';

COMMENT ON COLUMN ingest.sweeps.shortfall IS 'How the supplier''s own figures show that records were missed; null if they do not. Such a sweep retires nothing.';

COMMENT ON COLUMN ingest.sweeps.caveat IS 'Why a record may have been missed although no figure shows it; null if the listing was seen to be whole.';

COMMENT ON COLUMN ingest.sweeps.missing IS 'Rows that it lacked for the first time, and left as they were; null until it completes.';

COMMENT ON COLUMN ingest.sweeps.active_seconds IS 'The time that runs spent on its saved pages, without the time that it was stopped.';

COMMENT ON COLUMN ingest.sweeps.counts IS 'added, changed and retired, apart for each of product, price and stock. An unchanged file has confirmed instead.';

COMMENT ON COLUMN ingest.sweeps.skipped_parents IS 'Parents of for_each that answered 404, and were taken for gone.';

COMMENT ON COLUMN ingest.sweeps.held IS 'Changes that were held when it ended.';

COMMENT ON COLUMN ingest.sweeps.verdict IS 'held, and then perhaps approved or rejected; or undone. Null if it was simply published.';

CREATE TABLE ingest.token (
    account text NOT NULL,
    source text NOT NULL,
    credential text NOT NULL,
    value text,
    expires_at timestamp with time zone,
    attempted_at timestamp with time zone NOT NULL
);

COMMENT ON TABLE ingest.token IS 'Suppliers'' session tokens, in plain text. Grant it to nobody.';

CREATE VIEW ingest.unit_prices AS
 SELECT u.product_id,
    c.source,
    c.credential,
    u.sku,
    u.price_type,
    u.min_quantity,
    u.amount,
    u.currency,
    u.vat_included,
    u.unit,
    u.on_request,
    u.confirmed_at,
    u.order_multiple,
    u.base_units,
    u.base_unit,
    u.unit_price,
    u.unit_currency,
    u.least_unit_price,
    u.least_currency,
    u.is_vat_counted,
    u.price_rank,
    u.caveat,
    u.is_configured,
    u.is_first_break,
    u.standing,
    u.doubt,
    u.as_of,
    u.list_amount,
    u.discount_percent,
    u.vat_rate,
    u.exchange_rate,
    u.rate_date,
    u.is_own,
    u.steps_from
   FROM (ingest._priced_product u
     JOIN ingest.partition c USING (partition_id))
  WHERE (u.price_type IS NOT NULL);

COMMENT ON VIEW ingest.unit_prices IS 'One row per active product, price type and quantity break, with the price of one base unit.';

COMMENT ON COLUMN ingest.unit_prices.product_id IS 'A number for the product, which joins offers to unit_prices.';

COMMENT ON COLUMN ingest.unit_prices.source IS 'The source''s name in the config.';

COMMENT ON COLUMN ingest.unit_prices.credential IS 'The name of the account that was swept: the Dagster partition.';

COMMENT ON COLUMN ingest.unit_prices.sku IS 'The supplier''s own key for the product, as text.';

COMMENT ON COLUMN ingest.unit_prices.price_type IS 'Which of the supplier''s prices this is.';

COMMENT ON COLUMN ingest.unit_prices.min_quantity IS 'The smallest order to which the price applies; null if the supplier names none.';

COMMENT ON COLUMN ingest.unit_prices.amount IS 'The price that we pay, after discount_percent; null if the supplier gives no number.';

COMMENT ON COLUMN ingest.unit_prices.currency IS 'The currency; null if unknown.';

COMMENT ON COLUMN ingest.unit_prices.vat_included IS 'Whether the amount includes VAT; null if unknown.';

COMMENT ON COLUMN ingest.unit_prices.unit IS 'The unit of measure, as the supplier spells it.';

COMMENT ON COLUMN ingest.unit_prices.on_request IS 'True if the supplier quotes this price only on request.';

COMMENT ON COLUMN ingest.unit_prices.confirmed_at IS 'The supplier still gave these values at this time or later.';

COMMENT ON COLUMN ingest.unit_prices.order_multiple IS 'Orders are multiples of this many units; null if unknown.';

COMMENT ON COLUMN ingest.unit_prices.base_units IS 'How many of base_unit one priced unit holds; null if unknown.';

COMMENT ON COLUMN ingest.unit_prices.base_unit IS 'What unit_price is for, such as piece, metre or kilogram; null if unknown.';

COMMENT ON COLUMN ingest.unit_prices.unit_price IS 'The price of one base_unit in unit_currency, with VAT; null if a unit or a rate is unknown.';

COMMENT ON COLUMN ingest.unit_prices.unit_currency IS 'offers.currency in the config, or without it the price''s own.';

COMMENT ON COLUMN ingest.unit_prices.least_unit_price IS 'The price of one base_unit in least_currency, as far as the rates are known.';

COMMENT ON COLUMN ingest.unit_prices.least_currency IS 'unit_currency if the exchange rate is known, or else the price''s own.';

COMMENT ON COLUMN ingest.unit_prices.is_vat_counted IS 'Whether least_unit_price is known to include VAT.';

COMMENT ON COLUMN ingest.unit_prices.price_rank IS '1 for the account''s own price, 2 for an ordinary one, 3 for retail or a tariff, 4 for advice or an old price.';

COMMENT ON COLUMN ingest.unit_prices.caveat IS 'Why unit_price is unknown, or is not what a buyer would pay; null if all is well.';

COMMENT ON COLUMN ingest.unit_prices.is_configured IS 'False if the source, the credential or its commerce has left the config.';

COMMENT ON COLUMN ingest.unit_prices.is_first_break IS 'True for the price of the smallest order, which is the one in prices and offers.';

COMMENT ON COLUMN ingest.unit_prices.standing IS 'sound, in doubt, or void. Only a sound offer can be the cheapest, and a void one does not compete.';

COMMENT ON COLUMN ingest.unit_prices.doubt IS 'Why it is not sound; null if it is.';

COMMENT ON COLUMN ingest.unit_prices.as_of IS 'When the supplier last stood behind the price: the date of its file, or else the last sweep that confirmed it.';

COMMENT ON COLUMN ingest.unit_prices.list_amount IS 'The price as the supplier gives it, before discount_percent.';

COMMENT ON COLUMN ingest.unit_prices.discount_percent IS 'From the source''s discounts; null if none applies.';

COMMENT ON COLUMN ingest.unit_prices.vat_rate IS 'The percentage that unit_price adds; null if it adds none.';

COMMENT ON COLUMN ingest.unit_prices.exchange_rate IS 'What one unit of currency costs in unit_currency; null if nothing is converted.';

COMMENT ON COLUMN ingest.unit_prices.rate_date IS 'The day from which exchange_rate holds.';

COMMENT ON COLUMN ingest.unit_prices.is_own IS 'Whether the source is our own list of products.';

COMMENT ON COLUMN ingest.unit_prices.steps_from IS 'The quantity from which order_multiple counts; null if it counts from 0.';

ALTER TABLE ONLY ingest.change_consumer
    ADD CONSTRAINT change_consumer_pkey PRIMARY KEY (name);

ALTER TABLE ONLY ingest.change_entry
    ADD CONSTRAINT change_entry_pkey PRIMARY KEY (change_id);

ALTER TABLE ONLY ingest.change_head
    ADD CONSTRAINT change_head_pkey PRIMARY KEY (is_only_row);

ALTER TABLE ONLY ingest.demand
    ADD CONSTRAINT demand_pkey PRIMARY KEY (partition_id);

ALTER TABLE ONLY ingest.detail
    ADD CONSTRAINT detail_pkey PRIMARY KEY (partition_id, request_digest);

ALTER TABLE ONLY ingest.exchange_rate
    ADD CONSTRAINT exchange_rate_pkey PRIMARY KEY (to_currency, currency, valid_from);

ALTER TABLE ONLY ingest.failure
    ADD CONSTRAINT failure_pkey PRIMARY KEY (subject, kind);

ALTER TABLE ONLY ingest.hold
    ADD CONSTRAINT hold_pkey PRIMARY KEY (partition_id);

ALTER TABLE ONLY ingest.host_key
    ADD CONSTRAINT host_key_pkey PRIMARY KEY (host);

ALTER TABLE ONLY ingest.incremental_sync_cursor
    ADD CONSTRAINT incremental_sync_cursor_pkey PRIMARY KEY (source, scope);

ALTER TABLE ONLY ingest.incremental_sync_cursor
    ADD CONSTRAINT incremental_sync_cursor_sweep_id_key UNIQUE (sweep_id);

ALTER TABLE ONLY ingest.kept_basis
    ADD CONSTRAINT kept_basis_pkey PRIMARY KEY (partition_id);

ALTER TABLE ONLY ingest.known_records
    ADD CONSTRAINT known_records_pkey PRIMARY KEY (partition_id, number);

ALTER TABLE ONLY ingest.marking_batch
    ADD CONSTRAINT marking_batch_pkey PRIMARY KEY (batch_id);

ALTER TABLE ONLY ingest.marking_code
    ADD CONSTRAINT marking_code_cis_key UNIQUE (cis);

ALTER TABLE ONLY ingest.marking_code
    ADD CONSTRAINT marking_code_pkey PRIMARY KEY (code_id);

ALTER TABLE ONLY ingest.marking_fact
    ADD CONSTRAINT marking_fact_pkey PRIMARY KEY (code_id);

ALTER TABLE ONLY ingest.marking_goods
    ADD CONSTRAINT marking_goods_pkey PRIMARY KEY (goods_id);

ALTER TABLE ONLY ingest.marking_import
    ADD CONSTRAINT marking_import_digest_key UNIQUE (digest);

ALTER TABLE ONLY ingest.marking_import_part
    ADD CONSTRAINT marking_import_part_pkey PRIMARY KEY (import_id, is_listed, digest);

ALTER TABLE ONLY ingest.marking_import
    ADD CONSTRAINT marking_import_pkey PRIMARY KEY (import_id);

ALTER TABLE ONLY ingest.marking_inbox
    ADD CONSTRAINT marking_inbox_pkey PRIMARY KEY (id);

ALTER TABLE ONLY ingest.marking_invoice_line
    ADD CONSTRAINT marking_invoice_line_pkey PRIMARY KEY (import_id, line);

ALTER TABLE ONLY ingest.marking_memo
    ADD CONSTRAINT marking_memo_pkey PRIMARY KEY (batch_id);

ALTER TABLE ONLY ingest.marking_reading
    ADD CONSTRAINT marking_reading_pkey PRIMARY KEY (text);

ALTER TABLE ONLY ingest.marking_refusal
    ADD CONSTRAINT marking_refusal_pkey PRIMARY KEY (digest);

ALTER TABLE ONLY ingest.marking_resumption
    ADD CONSTRAINT marking_resumption_pkey PRIMARY KEY (code_id);

ALTER TABLE ONLY ingest.marking_speed
    ADD CONSTRAINT marking_speed_pkey PRIMARY KEY (run_id);

ALTER TABLE ONLY ingest.marking_state
    ADD CONSTRAINT marking_state_pkey PRIMARY KEY (code_id, lifecycle_num);

ALTER TABLE ONLY ingest.marking_tally
    ADD CONSTRAINT marking_tally_pkey PRIMARY KEY (id);

ALTER TABLE ONLY ingest.marking_verdict
    ADD CONSTRAINT marking_verdict_pkey PRIMARY KEY (import_id, verification_id, "position");

ALTER TABLE ONLY ingest.marking_verification
    ADD CONSTRAINT marking_verification_pkey PRIMARY KEY (verification_id);

ALTER TABLE ONLY ingest.marking_warning
    ADD CONSTRAINT marking_warning_pkey PRIMARY KEY (code_id, rule);

ALTER TABLE ONLY ingest.monitor
    ADD CONSTRAINT monitor_pkey PRIMARY KEY (is_only_row);

ALTER TABLE ONLY ingest.offer_terms
    ADD CONSTRAINT offer_terms_pkey PRIMARY KEY (is_only_row);

ALTER TABLE ONLY ingest.partition
    ADD CONSTRAINT partition_pkey PRIMARY KEY (partition_id);

ALTER TABLE ONLY ingest.partition
    ADD CONSTRAINT partition_source_kind_credential_key UNIQUE (source, kind, credential);

ALTER TABLE ONLY ingest.pause
    ADD CONSTRAINT pause_pkey PRIMARY KEY (subject);

ALTER TABLE ONLY ingest.price_row
    ADD CONSTRAINT price_row_pkey PRIMARY KEY (id);

ALTER TABLE ONLY ingest.price_version
    ADD CONSTRAINT price_version_pkey PRIMARY KEY (id, valid_to);

ALTER TABLE ONLY ingest.problem
    ADD CONSTRAINT problem_pkey PRIMARY KEY (kind, subject);

ALTER TABLE ONLY ingest.product_match
    ADD CONSTRAINT product_match_pkey PRIMARY KEY (id);

ALTER TABLE ONLY ingest.product_row
    ADD CONSTRAINT product_row_pkey PRIMARY KEY (id);

ALTER TABLE ONLY ingest.product_version
    ADD CONSTRAINT product_version_pkey PRIMARY KEY (id, valid_to);

ALTER TABLE ONLY ingest.quarantined_record
    ADD CONSTRAINT quarantined_record_pkey PRIMARY KEY (partition_id, digest);

ALTER TABLE ONLY ingest.repricing
    ADD CONSTRAINT repricing_pkey PRIMARY KEY (partition_id, changed_at);

ALTER TABLE ONLY ingest.request_budget
    ADD CONSTRAINT request_budget_pkey PRIMARY KEY (host);

ALTER TABLE ONLY ingest.schema_migration
    ADD CONSTRAINT schema_migration_pkey PRIMARY KEY (version);

ALTER TABLE ONLY ingest.search_term
    ADD CONSTRAINT search_term_pkey PRIMARY KEY (term);

ALTER TABLE ONLY ingest.source_terms
    ADD CONSTRAINT source_terms_pkey PRIMARY KEY (source);

ALTER TABLE ONLY ingest.stock_row
    ADD CONSTRAINT stock_row_pkey PRIMARY KEY (id);

ALTER TABLE ONLY ingest.stock_version
    ADD CONSTRAINT stock_version_pkey PRIMARY KEY (id, valid_to);

ALTER TABLE ONLY ingest.sweep_aside
    ADD CONSTRAINT sweep_aside_pkey PRIMARY KEY (sweep_id, listing_digest, number);

ALTER TABLE ONLY ingest.sweep_page
    ADD CONSTRAINT sweep_page_pkey PRIMARY KEY (sweep_id, page);

ALTER TABLE ONLY ingest.sweep
    ADD CONSTRAINT sweep_pkey PRIMARY KEY (sweep_id);

ALTER TABLE ONLY ingest.swept_file
    ADD CONSTRAINT swept_file_pkey PRIMARY KEY (partition_id);

ALTER TABLE ONLY ingest.token
    ADD CONSTRAINT token_pkey PRIMARY KEY (account);

CREATE INDEX awaited_imports ON ingest.marking_import USING btree (imported_at) WHERE ((upds IS NOT NULL) AND (accepted_at IS NULL));

CREATE INDEX change_load_by_row ON ingest.change_load USING btree (partition_id, entity, upper(row_ids));

CREATE INDEX changes_by_time ON ingest.marking_state USING btree (valid_from) WHERE (lifecycle_num > 1);

CREATE INDEX codes_by_batch ON ingest.marking_code USING btree (batch_id);

CREATE INDEX discount_by_trait ON ingest.discount USING btree (source, (traits[1]));

CREATE INDEX dropped_imports ON ingest.marking_import USING btree (verify_at) WHERE (dropped_at IS NOT NULL);

CREATE INDEX imports_by_upd ON ingest.marking_import USING gin (upds);

CREATE INDEX kept_offer_by_match ON ingest.kept_offer USING btree (match_id);

CREATE INDEX landed_rows_by_partition ON ingest.landed_rows USING btree (partition_id);

CREATE INDEX new_batches ON ingest.marking_batch USING btree (due_at, batch_id) WHERE (queue = 'new'::text);

CREATE UNIQUE INDEX one_unfinished_sweep_per_partition ON ingest.sweep USING btree (partition_id) WHERE (finished_at IS NULL);

CREATE UNIQUE INDEX price_key ON ingest.price_row USING btree (partition_id, sku text_pattern_ops, price_type text_pattern_ops, min_quantity) NULLS NOT DISTINCT;

CREATE INDEX price_tiers ON ingest.price_row USING btree (id) WHERE (min_quantity IS NOT NULL);

CREATE INDEX price_tiers_by_partition ON ingest.price_row USING btree (partition_id) WHERE (min_quantity IS NOT NULL);

CREATE INDEX price_versions_by_end ON ingest.price_version USING btree (valid_to);

CREATE INDEX product_intake_by_time ON ingest.product_intake USING btree (partition_id, added_at);

CREATE UNIQUE INDEX product_key ON ingest.product_row USING btree (partition_id, sku text_pattern_ops);

CREATE INDEX product_match_by_article ON ingest.product_match USING spgist (article) WHERE (article IS NOT NULL);

CREATE INDEX product_match_by_article_key ON ingest.product_match USING btree (article_key) WHERE (article_key IS NOT NULL);

CREATE INDEX product_match_by_barcode_key ON ingest.product_match USING btree (barcode_key) WHERE (barcode_key IS NOT NULL);

CREATE INDEX product_match_by_match ON ingest.product_match USING btree (match_id);

CREATE INDEX product_match_by_near_miss ON ingest.product_match USING gin (near_misses) WHERE (near_misses IS NOT NULL);

CREATE INDEX quarantined_record_by_sku ON ingest.quarantined_record USING btree (partition_id, sku text_pattern_ops);

CREATE INDEX quarantined_record_by_sweep ON ingest.quarantined_record USING btree (partition_id, sweep_id DESC, sku text_pattern_ops, digest);

CREATE INDEX refusals_by_import ON ingest.marking_refusal USING gin (import_ids);

CREATE INDEX refusals_by_time ON ingest.marking_refusal USING btree (refused_at);

CREATE INDEX repeat_batches ON ingest.marking_batch USING btree (due_at, batch_id) WHERE (queue = 'repeat'::text);

CREATE INDEX retired_product_versions ON ingest.product_version USING btree (id) WHERE (NOT is_active);

CREATE INDEX retired_products ON ingest.product_row USING btree (partition_id, sku text_pattern_ops) WHERE (NOT is_active);

CREATE INDEX seen_rows_by_sweep ON ingest.seen_rows USING btree (sweep_id);

CREATE UNIQUE INDEX staged_change_key ON ingest.staged_change USING btree (partition_id, sku text_pattern_ops, entity, part text_pattern_ops, min_quantity, is_held) NULLS NOT DISTINCT;

CREATE UNIQUE INDEX stock_key ON ingest.stock_row USING btree (partition_id, sku text_pattern_ops, warehouse text_pattern_ops);

CREATE INDEX sweep_aside_by_key ON ingest.sweep_aside USING btree (key_digest, sweep_id, listing_digest, number);

CREATE INDEX sweep_by_partition ON ingest.sweep USING btree (partition_id, sweep_id);

CREATE INDEX sweep_lots_by_sweep ON ingest.sweep_lots USING btree (sweep_id);

CREATE INDEX sweep_page_by_keys ON ingest.sweep_page USING btree (sweep_id, keys_digest);

CREATE INDEX sweep_page_by_position ON ingest.sweep_page USING btree (sweep_id, position_digest);

CREATE INDEX tally_starts ON ingest.marking_tally USING btree (id) WHERE is_start;

CREATE INDEX unconfirmed_stock ON ingest.stock_row USING btree (partition_id, sku text_pattern_ops) WHERE ((last_confirmed_at IS NOT NULL) AND is_active);

CREATE INDEX verifications_by_import ON ingest.marking_verification USING btree (import_id);

CREATE TRIGGER index_changed_products AFTER UPDATE ON ingest.product_row REFERENCING OLD TABLE AS old_rows NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION ingest.note_products_to_index();

CREATE TRIGGER index_deleted_products AFTER DELETE ON ingest.product_row REFERENCING OLD TABLE AS old_rows FOR EACH STATEMENT EXECUTE FUNCTION ingest.note_products_to_index();

CREATE TRIGGER index_new_products AFTER INSERT ON ingest.product_row REFERENCING NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION ingest.note_products_to_index();

CREATE TRIGGER note_changed_products AFTER UPDATE ON ingest.product_row REFERENCING OLD TABLE AS old_rows NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION ingest.note_changed_products();

CREATE TRIGGER note_deleted_products AFTER DELETE ON ingest.product_row REFERENCING OLD TABLE AS old_rows FOR EACH STATEMENT EXECUTE FUNCTION ingest.note_deleted_products();

CREATE TRIGGER note_intake AFTER INSERT ON ingest.product_row REFERENCING NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION ingest.note_intake();

CREATE TRIGGER note_new_products AFTER INSERT ON ingest.product_row REFERENCING NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION ingest.note_new_products();

CREATE TRIGGER note_repricing AFTER INSERT ON ingest.price_version REFERENCING NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION ingest.note_repricing();

CREATE TRIGGER tally AFTER INSERT OR DELETE OR UPDATE ON ingest.marking_batch FOR EACH ROW EXECUTE FUNCTION ingest.tally_marking_batch();

CREATE TRIGGER tell_offers_of_completion AFTER UPDATE OF state, is_full ON ingest.sweep FOR EACH ROW WHEN ((((old.state = 'complete'::text) AND old.is_full) <> ((new.state = 'complete'::text) AND new.is_full))) EXECUTE FUNCTION ingest.note_bygone_quarantine();

CREATE TRIGGER tell_offers_of_delete_old AFTER DELETE ON ingest.price_row REFERENCING OLD TABLE AS written FOR EACH STATEMENT EXECUTE FUNCTION ingest.note_written_skus();

CREATE TRIGGER tell_offers_of_delete_old AFTER DELETE ON ingest.product_match REFERENCING OLD TABLE AS written FOR EACH STATEMENT EXECUTE FUNCTION ingest.forget_rematched_offers();

CREATE TRIGGER tell_offers_of_delete_old AFTER DELETE ON ingest.product_row REFERENCING OLD TABLE AS written FOR EACH STATEMENT EXECUTE FUNCTION ingest.note_written_skus();

CREATE TRIGGER tell_offers_of_delete_old AFTER DELETE ON ingest.quarantined_record REFERENCING OLD TABLE AS written FOR EACH STATEMENT EXECUTE FUNCTION ingest.note_written_skus();

CREATE TRIGGER tell_offers_of_delete_old AFTER DELETE ON ingest.staged_change REFERENCING OLD TABLE AS written FOR EACH STATEMENT EXECUTE FUNCTION ingest.note_written_skus();

CREATE TRIGGER tell_offers_of_delete_old AFTER DELETE ON ingest.stock_row REFERENCING OLD TABLE AS written FOR EACH STATEMENT EXECUTE FUNCTION ingest.note_written_skus();

CREATE TRIGGER tell_offers_of_insert_new AFTER INSERT ON ingest.price_row REFERENCING NEW TABLE AS written FOR EACH STATEMENT EXECUTE FUNCTION ingest.note_written_skus();

CREATE TRIGGER tell_offers_of_insert_new AFTER INSERT ON ingest.quarantined_record REFERENCING NEW TABLE AS written FOR EACH STATEMENT EXECUTE FUNCTION ingest.note_written_skus();

CREATE TRIGGER tell_offers_of_insert_new AFTER INSERT ON ingest.staged_change REFERENCING NEW TABLE AS written FOR EACH STATEMENT EXECUTE FUNCTION ingest.note_written_skus();

CREATE TRIGGER tell_offers_of_insert_new AFTER INSERT ON ingest.stock_row REFERENCING NEW TABLE AS written FOR EACH STATEMENT EXECUTE FUNCTION ingest.note_written_skus();

CREATE TRIGGER tell_offers_of_update_new AFTER UPDATE ON ingest.price_row REFERENCING NEW TABLE AS written FOR EACH STATEMENT EXECUTE FUNCTION ingest.note_written_skus();

CREATE TRIGGER tell_offers_of_update_new AFTER UPDATE ON ingest.product_match REFERENCING NEW TABLE AS written FOR EACH STATEMENT EXECUTE FUNCTION ingest.forget_rematched_offers();

CREATE TRIGGER tell_offers_of_update_new AFTER UPDATE ON ingest.product_row REFERENCING NEW TABLE AS written FOR EACH STATEMENT EXECUTE FUNCTION ingest.note_written_skus();

CREATE TRIGGER tell_offers_of_update_new AFTER UPDATE ON ingest.quarantined_record REFERENCING NEW TABLE AS written FOR EACH STATEMENT EXECUTE FUNCTION ingest.note_written_skus();

CREATE TRIGGER tell_offers_of_update_new AFTER UPDATE ON ingest.staged_change REFERENCING NEW TABLE AS written FOR EACH STATEMENT EXECUTE FUNCTION ingest.note_written_skus();

CREATE TRIGGER tell_offers_of_update_new AFTER UPDATE ON ingest.stock_row REFERENCING NEW TABLE AS written FOR EACH STATEMENT EXECUTE FUNCTION ingest.note_written_skus();

CREATE TRIGGER tell_offers_of_update_old AFTER UPDATE ON ingest.product_match REFERENCING OLD TABLE AS written FOR EACH STATEMENT EXECUTE FUNCTION ingest.forget_rematched_offers();

ALTER TABLE ONLY ingest.demand
    ADD CONSTRAINT demand_partition_id_fkey FOREIGN KEY (partition_id) REFERENCES ingest.partition(partition_id) ON DELETE CASCADE;

ALTER TABLE ONLY ingest.detail
    ADD CONSTRAINT detail_partition_id_fkey FOREIGN KEY (partition_id) REFERENCES ingest.partition(partition_id);

ALTER TABLE ONLY ingest.discount
    ADD CONSTRAINT discount_source_fkey FOREIGN KEY (source) REFERENCES ingest.source_terms(source) ON DELETE CASCADE;

ALTER TABLE ONLY ingest.hold
    ADD CONSTRAINT hold_partition_id_fkey FOREIGN KEY (partition_id) REFERENCES ingest.partition(partition_id) ON DELETE CASCADE;

ALTER TABLE ONLY ingest.incremental_sync_cursor
    ADD CONSTRAINT incremental_sync_cursor_sweep_id_fkey FOREIGN KEY (sweep_id) REFERENCES ingest.sweep(sweep_id);

ALTER TABLE ONLY ingest.known_records
    ADD CONSTRAINT known_records_partition_id_fkey FOREIGN KEY (partition_id) REFERENCES ingest.partition(partition_id) ON DELETE CASCADE;

ALTER TABLE ONLY ingest.landed_rows
    ADD CONSTRAINT landed_rows_partition_id_fkey FOREIGN KEY (partition_id) REFERENCES ingest.partition(partition_id) ON DELETE CASCADE;

ALTER TABLE ONLY ingest.marking_import_part
    ADD CONSTRAINT marking_import_part_import_id_fkey FOREIGN KEY (import_id) REFERENCES ingest.marking_import(import_id) ON DELETE CASCADE;

ALTER TABLE ONLY ingest.marking_invoice_line
    ADD CONSTRAINT marking_invoice_line_import_id_fkey FOREIGN KEY (import_id) REFERENCES ingest.marking_import(import_id) ON DELETE CASCADE;

ALTER TABLE ONLY ingest.marking_memo
    ADD CONSTRAINT marking_memo_batch_id_fkey FOREIGN KEY (batch_id) REFERENCES ingest.marking_batch(batch_id) ON DELETE CASCADE;

ALTER TABLE ONLY ingest.marking_verdict
    ADD CONSTRAINT marking_verdict_import_id_fkey FOREIGN KEY (import_id) REFERENCES ingest.marking_import(import_id) ON DELETE CASCADE;

ALTER TABLE ONLY ingest.marking_verification
    ADD CONSTRAINT marking_verification_import_id_fkey FOREIGN KEY (import_id) REFERENCES ingest.marking_import(import_id) ON DELETE CASCADE;

ALTER TABLE ONLY ingest.product_intake
    ADD CONSTRAINT product_intake_partition_id_fkey FOREIGN KEY (partition_id) REFERENCES ingest.partition(partition_id) ON DELETE CASCADE;

ALTER TABLE ONLY ingest.quarantined_record
    ADD CONSTRAINT quarantined_record_partition_id_fkey FOREIGN KEY (partition_id) REFERENCES ingest.partition(partition_id);

ALTER TABLE ONLY ingest.repricing
    ADD CONSTRAINT repricing_partition_id_fkey FOREIGN KEY (partition_id) REFERENCES ingest.partition(partition_id) ON DELETE CASCADE;

ALTER TABLE ONLY ingest.seen_rows
    ADD CONSTRAINT seen_rows_sweep_id_fkey FOREIGN KEY (sweep_id) REFERENCES ingest.sweep(sweep_id);

ALTER TABLE ONLY ingest.staged_change
    ADD CONSTRAINT staged_change_partition_id_fkey FOREIGN KEY (partition_id) REFERENCES ingest.partition(partition_id) ON DELETE CASCADE;

ALTER TABLE ONLY ingest.sweep_aside
    ADD CONSTRAINT sweep_aside_sweep_id_fkey FOREIGN KEY (sweep_id) REFERENCES ingest.incremental_sync_cursor(sweep_id) ON DELETE CASCADE;

ALTER TABLE ONLY ingest.sweep_lots
    ADD CONSTRAINT sweep_lots_sweep_id_fkey FOREIGN KEY (sweep_id) REFERENCES ingest.incremental_sync_cursor(sweep_id) ON DELETE CASCADE;

ALTER TABLE ONLY ingest.sweep_page
    ADD CONSTRAINT sweep_page_sweep_id_fkey FOREIGN KEY (sweep_id) REFERENCES ingest.sweep(sweep_id);

ALTER TABLE ONLY ingest.sweep
    ADD CONSTRAINT sweep_partition_id_fkey FOREIGN KEY (partition_id) REFERENCES ingest.partition(partition_id);

ALTER TABLE ONLY ingest.swept_file
    ADD CONSTRAINT swept_file_partition_id_fkey FOREIGN KEY (partition_id) REFERENCES ingest.partition(partition_id) ON DELETE CASCADE;
