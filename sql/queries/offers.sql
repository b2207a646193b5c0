-- The terms that offers are compared on, and offers as they were.

-- name: get_definition
-- A view's SQL, from which a copy over past rows is made.
SELECT pg_get_viewdef(CAST('ingest.' || :view AS regclass));

-- name: list_idle_rules
-- The products that `same` or `different` names, and that no catalog lists.
SELECT DISTINCT entry
FROM ingest.offer_terms, jsonb_array_elements_text(jsonb_path_query_array(rules, '$.same[*][*]') || jsonb_path_query_array(rules, '$.different[*][*]')) AS entry
WHERE NOT EXISTS (
    SELECT FROM ingest.partition c
    JOIN ingest.product_row p USING (partition_id)
    WHERE c.source = split_part(entry, '/', 1) AND p.sku = substr(entry, length(c.source) + 2) AND p.is_active
)
ORDER BY entry;

-- name: list_largest_moves
-- The last day's largest moves, each with the totals of moves and of withdrawals. A halving is as large as a doubling.
-- Moves with no ratio cannot be ranked against the others, so each sort gets its turn at the twenty places.
WITH move AS (
    SELECT source, credential, sku, name, price_type, old_amount, new_amount, old_currency, currency, change_percent,
           changed_at,
           CASE WHEN old_amount IS NULL OR new_amount IS NULL THEN 'number'
                WHEN 0 IN (old_amount, new_amount) THEN 'zero'
                WHEN old_currency IS DISTINCT FROM currency THEN 'currency'
                ELSE 'ratio' END AS sort
    FROM ingest.price_changes
    WHERE changed_at > now() - interval '1 day'
    UNION ALL
    SELECT source, credential, sku, p.name, price_type, amount, NULL, currency, currency, NULL, valid_to, 'withdrawn'
    FROM ingest.price_history ended
    LEFT JOIN ingest.products p USING (source, credential, sku)
    WHERE valid_to > now() - interval '1 day' AND NOT EXISTS (
        SELECT FROM ingest.price_history next
        WHERE (next.source, next.credential, next.sku, next.price_type, next.valid_from)
            = (ended.source, ended.credential, ended.sku, ended.price_type, ended.valid_to)
          AND next.valid_from > now() - interval '1 day'
    )
),
chosen AS (
    SELECT *, count(*) FILTER (WHERE sort <> 'withdrawn') OVER () AS moves,
           count(*) FILTER (WHERE sort = 'withdrawn') OVER () AS withdrawn, row_number() OVER (
        PARTITION BY sort
        ORDER BY CASE sort WHEN 'ratio' THEN greatest(new_amount / old_amount, old_amount / new_amount) ELSE old_amount END
            DESC NULLS LAST, source, sku
    ) AS place
    FROM move
    ORDER BY place
    LIMIT 20
)
SELECT concat_ws(' ', coalesce(old_amount::text, 'no number'), CASE WHEN old_currency IS DISTINCT FROM currency OR new_amount IS NULL THEN old_currency END,
                 '→', CASE WHEN sort = 'withdrawn' THEN 'withdrawn' WHEN new_amount IS NULL THEN 'no number'
                           ELSE concat_ws(' ', new_amount, currency) END) AS move,
       change_percent::float8, sku, source, name, price_type, credential,
       to_char(changed_at AT TIME ZONE 'UTC', 'YYYY-MM-DD HH24:MI "UTC"') AS changed_at,
       old_amount::text, new_amount::text, currency, moves, withdrawn
FROM chosen
ORDER BY array_position(ARRAY['zero', 'withdrawn', 'ratio', 'currency', 'number'], sort), place;

-- name: set_moment
-- For prepare_recall, which takes no parameters.
SELECT set_config('ingest.moment', CAST(CAST(:at AS timestamptz) AS text), true);

-- name: prepare_recall
-- The other twins that the views of offers read. Starting from today's matches keeps their ids where it can.
CREATE TEMPORARY TABLE product_match (LIKE ingest.product_match INCLUDING DEFAULTS) ON COMMIT DROP;
INSERT INTO pg_temp.product_match SELECT * FROM ingest.product_match;
CREATE TEMPORARY TABLE match_backlog (LIKE ingest.match_backlog) ON COMMIT DROP;
-- Any product may have been different then, or may have had no match.
INSERT INTO pg_temp.match_backlog (changed_ids) SELECT array_agg(id) FROM pg_temp.product_match GROUP BY id >> 16;
INSERT INTO pg_temp.match_backlog (first_id) VALUES (0);
-- What was held then, or has left quarantine since, is not kept.
CREATE TEMPORARY TABLE staged_change (LIKE ingest.staged_change) ON COMMIT DROP;
CREATE TEMPORARY TABLE quarantined_record ON COMMIT DROP AS
SELECT * FROM ingest.quarantined_record WHERE first_seen_at <= CAST(current_setting('ingest.moment') AS timestamptz);
CREATE INDEX ON pg_temp.quarantined_record (partition_id, sku);
CREATE TEMPORARY TABLE kept_offer (LIKE ingest.kept_offer) ON COMMIT DROP;
CREATE TEMPORARY TABLE offer_terms ON COMMIT DROP AS TABLE ingest.offer_terms;
UPDATE pg_temp.offer_terms SET moment = CAST(current_setting('ingest.moment') AS timestamptz);
-- Nor is whether a stock list was complete, so a product with no stock row has unknown stock. A partition was confirmed
-- by its last sweep before then. If those sweeps are forgotten, its rows date from their last change.
CREATE TEMPORARY TABLE partition ON COMMIT DROP AS
SELECT partition_id, source, kind, credential, CAST(NULL AS text[]) AS complete_stock, last.started_at AS confirmed_at, last.watermark
FROM ingest.partition p
LEFT JOIN LATERAL (
    SELECT started_at, watermark FROM ingest.sweep, pg_temp.offer_terms
    WHERE partition_id = p.partition_id AND state = 'complete' AND finished_at <= moment AND coalesce(verdict, 'approved') = 'approved'
    ORDER BY sweep_id DESC LIMIT 1
) AS last ON true;
-- A row that is unconfirmed today was so then only if that sweep had passed it by.
UPDATE pg_temp.product_row r SET last_confirmed_at = NULL FROM pg_temp.partition p
WHERE p.partition_id = r.partition_id AND last_confirmed_at >= coalesce(p.confirmed_at, '-infinity');
UPDATE pg_temp.price_row r SET last_confirmed_at = NULL FROM pg_temp.partition p
WHERE p.partition_id = r.partition_id AND last_confirmed_at >= coalesce(p.confirmed_at, '-infinity');
UPDATE pg_temp.stock_row r SET last_confirmed_at = NULL FROM pg_temp.partition p
WHERE p.partition_id = r.partition_id AND last_confirmed_at >= coalesce(p.confirmed_at, '-infinity');
-- Only the newest file's date is kept. An earlier one dates from the first sweep that read it.
CREATE TEMPORARY TABLE swept_file ON COMMIT DROP AS
SELECT partition_id, CASE WHEN digest = watermark THEN stated_at END AS stated_at,
       CASE WHEN digest = watermark THEN renewed_at
            ELSE (SELECT min(started_at) FROM ingest.sweep w WHERE (w.partition_id, w.watermark) = (p.partition_id, p.watermark)) END AS renewed_at
FROM ingest.swept_file JOIN pg_temp.partition p USING (partition_id);

CREATE INDEX ON pg_temp.product_row (id);
CREATE INDEX ON pg_temp.price_row (partition_id, sku text_pattern_ops);
CREATE INDEX ON pg_temp.stock_row (partition_id, sku text_pattern_ops);
CREATE INDEX ON pg_temp.product_match (id);
CREATE INDEX ON pg_temp.product_match (match_id);
CREATE INDEX ON pg_temp.product_match (article_key);
CREATE INDEX ON pg_temp.product_match (barcode_key);
ANALYZE pg_temp.product_row, pg_temp.price_row, pg_temp.stock_row, pg_temp.product_match, pg_temp.match_backlog, pg_temp.partition;

-- name: recall_comparison
-- The twin of a function. It goes when the view that it reads does.
CREATE FUNCTION pg_temp.compare_offer(bigint, bigint, bigint, uuid) RETURNS SETOF pg_temp.kept_offer LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT * FROM pg_temp._compared_offer WHERE (match_id, lone_id, product_id) = ($1, $2, $3);
END;

-- name: keep_recalled
-- The moment stands still, so nothing that is kept for it expires.
INSERT INTO pg_temp.kept_offer SELECT * FROM pg_temp._compared_offer WHERE match_id = ANY(ARRAY(SELECT DISTINCT match_id FROM pg_temp.product_match)) AND lone_id = 0;
UPDATE pg_temp.kept_offer SET valid_until = 'infinity' WHERE valid_until <= now();
CREATE INDEX ON pg_temp.kept_offer (match_id);
ANALYZE pg_temp.kept_offer;

-- name: recall_rows
-- A temporary twin of a table, with the rows that were active at a time.
CREATE TEMPORARY TABLE {entity}_row ON COMMIT DROP AS
SELECT *, true AS is_active, 0 AS missed_sweeps
FROM (
    SELECT id, partition_id, {keys}, {values}, changed_at, sweep_id, last_confirmed_at FROM ingest.{entity}_row WHERE is_active AND changed_at <= :at
    UNION ALL
    SELECT id, partition_id, {keys}, {values}, valid_from, NULL, last_confirmed_at
    FROM ingest.{entity}_version
    JOIN (SELECT id, partition_id, {keys}, last_confirmed_at FROM ingest.{entity}_row) AS keyed USING (id)
    WHERE is_active AND valid_from <= :at AND valid_to > :at
) AS state;

-- name: lock_terms
-- One process at a time stores the config's terms.
SELECT pg_advisory_xact_lock(hashtext('ingest.offer_terms'));

-- name: save_terms
-- Make the stored terms equal to the config's, writing only if they differ. A new place for rates is asked at once.
UPDATE ingest.offer_terms AS stored
SET (currency, vat_rate, timezone, max_rate_age_days, rates_from, departed_partitions)
  = (wanted.currency, wanted.vat_rate, wanted.timezone, wanted.max_rate_age_days, wanted.rates_from, wanted.departed_partitions),
    rates_asked_at = CASE WHEN stored.rates_from = wanted.rates_from THEN rates_asked_at END,
    rates_failure = CASE WHEN stored.rates_from = wanted.rates_from THEN rates_failure END
FROM (
    SELECT ingest.read_currency(:currency) AS currency, CAST(:vat_rate AS numeric) AS vat_rate, CAST(:timezone AS text) AS timezone,
           CAST(:max_rate_age_days AS numeric) AS max_rate_age_days, md5(CAST(:rates_from AS text)) AS rates_from,
           ARRAY(
               SELECT partition_id FROM ingest.partition
               WHERE concat_ws('/', source, kind, credential) <> ALL(CAST(:partitions AS text[]))
               ORDER BY partition_id
           ) AS departed_partitions
) AS wanted
WHERE (stored.currency, stored.vat_rate, stored.timezone, stored.max_rate_age_days, stored.rates_from, stored.departed_partitions)
    IS DISTINCT FROM (wanted.currency, wanted.vat_rate, wanted.timezone, wanted.max_rate_age_days, wanted.rates_from, wanted.departed_partitions);

-- name: save_source_terms
-- Likewise for each source. One that has left the config loses its discounts too.
WITH wanted AS (
    SELECT * FROM json_to_recordset(CAST(:sources AS json))
        AS given (source text, own boolean, is_file boolean, vat_rate numeric, max_age_days numeric, price_type text)
),
departed AS (
    DELETE FROM ingest.source_terms WHERE source NOT IN (SELECT source FROM wanted)
)
INSERT INTO ingest.source_terms (source, is_own, is_file, vat_rate, max_age_days, price_type)
(TABLE wanted EXCEPT SELECT source, is_own, is_file, vat_rate, max_age_days, price_type FROM ingest.source_terms)
ON CONFLICT (source) DO UPDATE
SET (is_own, is_file, vat_rate, max_age_days, price_type)
  = (excluded.is_own, excluded.is_file, excluded.vat_rate, excluded.max_age_days, excluded.price_type);

-- name: doubt_sources
-- These sources' discounts cannot be read, and all the others' can.
UPDATE ingest.source_terms SET doubt = CASE WHEN doubt IS NULL THEN 'its discounts cannot be read' END
WHERE (doubt IS NOT NULL) <> (source = ANY(CAST(:sources AS text[])));

-- name: get_discounts_digest
-- Of the source's stored discounts; null if it has none.
SELECT discounts_digest FROM ingest.source_terms WHERE source = :source;

-- name: list_double_brands
-- Brands such as `IEK (ИЭК)`, which may be two names of one.
SELECT DISTINCT brand FROM ingest.products WHERE source = :source AND brand LIKE '%(%';

-- name: sample_attributes
-- To learn how a source spells the keys that its discounts name.
SELECT attributes FROM ingest.product_row
WHERE partition_id = (SELECT min(partition_id) FROM ingest.partition WHERE (source, kind) = (:source, 'catalog')) AND is_active
ORDER BY sku USING ~<~ LIMIT 500;

-- name: save_discounts
-- Replace a source's discounts.
WITH given AS (
    SELECT *, ingest.make_trait('prefix', prefix) AS prefix_trait FROM jsonb_to_recordset(CAST(:rows AS jsonb)) AS rule (
        precedence integer, place text, percent numeric, starts_at timestamptz, ends_at timestamptz, prefix text, brand text, attributes jsonb
    )
),
replaced AS (
    DELETE FROM ingest.discount WHERE source = :source
),
added AS (
    INSERT INTO ingest.discount
    SELECT :source, precedence, place, trim_scale(percent), tstzrange(starts_at, ends_at), array_remove(
        prefix_trait || ARRAY(SELECT ingest.make_trait(CAST(CAST(key AS jsonpath) AS text), value) FROM jsonb_each_text(attributes))
            || ARRAY[ingest.make_trait('brand', brand), 'any='], NULL
    )
    FROM given
)
UPDATE ingest.source_terms
SET discounts_digest = :digest,
    prefix_lengths = ARRAY(SELECT DISTINCT length(prefix_trait) FROM given WHERE prefix IS NOT NULL),
    attribute_paths = CAST(ARRAY(SELECT DISTINCT jsonb_object_keys(attributes) FROM given) AS jsonpath[]),
    turning_points = ARRAY(SELECT DISTINCT point FROM given, unnest(ARRAY[starts_at, ends_at]) AS point WHERE point IS NOT NULL ORDER BY 1)
WHERE source = :source;

-- name: list_idle
-- Where the discounts are written that fit none of the source's products with a list price, once it has prices.
WITH priced AS (
    SELECT DISTINCT ingest.list_traits(p.brand, coalesce(p.article, p.sku), p.attributes, prefix_lengths, attribute_paths) AS traits
    FROM ingest._source_state s
    JOIN ingest.product_row p USING (partition_id)
    WHERE source = :source AND is_active AND EXISTS (
        SELECT FROM ingest.price_row r
        WHERE (r.partition_id, r.sku) = (s.commerce_id, p.sku) AND r.is_active
          AND (ingest.rank_price_type(r.price_type) IN (2, 3) OR ingest.fold_text(r.price_type) = s.price_type)
        OFFSET 0
    )
)
SELECT min(place) FROM ingest.discount
WHERE source = :source AND EXISTS (SELECT FROM ingest.prices WHERE source = :source) AND precedence NOT IN (
    SELECT precedence
    FROM priced, LATERAL (SELECT * FROM ingest.discount WHERE source = :source AND traits[1] = ANY(priced.traits) OFFSET 0) AS rule
    WHERE rule.traits <@ priced.traits
)
GROUP BY precedence ORDER BY length(min(place)), min(place);

-- name: lacks_price_type
-- Whether the source has prices, but none of the type that it names.
SELECT NOT bool_or(ingest.fold_text(given.price_type) = ingest.fold_text(terms.price_type))
FROM (SELECT DISTINCT price_type FROM ingest.prices WHERE source = :source) AS given, ingest.source_terms AS terms
WHERE terms.source = :source;

-- name: claim_rates_request
-- Whether to ask for rates now: once a day, or five minutes after a failure. One process asks.
UPDATE ingest.offer_terms SET rates_asked_at = now(), rates_failure = 'it has yet to answer'
WHERE rates_asked_at IS NULL OR rates_asked_at < date_trunc('day', now(), timezone)
   OR rates_failure IS NOT NULL AND rates_asked_at < now() - interval '5 minutes'
RETURNING true;

-- name: note_rates_failure
-- Null for a success.
UPDATE ingest.offer_terms SET rates_failure = :failure;

-- name: get_rates_failure
-- Why the last request for rates failed.
SELECT rates_failure FROM ingest.offer_terms;

-- name: save_rates
-- Dated rates replace whatever was typed for their days or later. An undated one is added if it is new, and so is
-- the end of one that is no longer typed.
WITH given AS (
    SELECT DISTINCT ON (1, 2) ingest.read_currency(currency) AS currency, valid_from, trim_scale(rate) AS rate
    FROM json_to_recordset(CAST(:rates AS json)) AS typed (currency text, valid_from timestamptz, rate numeric)
),
stored AS (
    SELECT * FROM ingest.exchange_rate WHERE to_currency = ingest.read_currency(:to_currency)
),
latest AS (
    SELECT DISTINCT ON (currency) currency, rate FROM stored ORDER BY currency, valid_from DESC
),
replaced AS (
    DELETE FROM ingest.exchange_rate r
    WHERE to_currency = ingest.read_currency(:to_currency) AND NOT (is_fetched AND :is_fetched) AND (currency, valid_from) NOT IN (
        SELECT currency, valid_from FROM given WHERE valid_from IS NOT NULL
    ) AND CASE WHEN :is_fetched AND valid_from < date_trunc('day', now()) - interval '14 days' THEN false ELSE valid_from >= coalesce(
        (SELECT min(valid_from) FROM given WHERE currency = r.currency), CASE WHEN NOT :is_fetched THEN clock_timestamp() END
    ) END
)
INSERT INTO ingest.exchange_rate
SELECT ingest.read_currency(:to_currency), *, :is_fetched
FROM (
    (SELECT * FROM given WHERE valid_from IS NOT NULL EXCEPT SELECT currency, valid_from, rate FROM stored)
    UNION ALL
    SELECT currency, now(), given.rate FROM given FULL JOIN latest USING (currency)
    WHERE valid_from IS NULL AND given.rate IS DISTINCT FROM latest.rate AND NOT :is_fetched
) AS news
ON CONFLICT (to_currency, currency, valid_from) DO UPDATE SET (rate, is_fetched) = (excluded.rate, excluded.is_fetched);

-- name: forget_changed
-- Drop the kept matches that a written SKU or a new basis may have changed, so that the rest can be trusted again.
-- Call with the matcher's lock. It is one statement, so a page that commits meanwhile stays in the backlog.
WITH written AS (
    DELETE FROM ingest.offer_backlog RETURNING partition_id, skus
),
changed AS (
    SELECT * FROM ingest._changed_catalog WHERE has_new_basis
),
stale AS (
    SELECT match_id FROM ingest.kept_offer WHERE EXISTS (TABLE changed) AND partition_ids && ARRAY(SELECT partition_id FROM changed)
    UNION
    SELECT (
        SELECT (SELECT match_id FROM ingest.product_match WHERE id = p.id)
        FROM ingest.product_row p WHERE (p.partition_id, p.sku) = (touched.partition_id, touched.sku)
    )
    FROM (
        SELECT DISTINCT catalog.partition_id, unnest(skus) AS sku
        FROM written
        JOIN ingest.partition own USING (partition_id)
        JOIN ingest.partition catalog ON (catalog.source, catalog.kind, catalog.credential) = (own.source, 'catalog', own.credential)
        WHERE EXISTS (SELECT FROM ingest.kept_offer) AND catalog.partition_id NOT IN (SELECT partition_id FROM changed)
    ) AS touched
),
-- A join would read the whole table, however few matches are stale.
forgotten AS (
    DELETE FROM ingest.kept_offer
    WHERE ctid = ANY(ARRAY(SELECT kept.ctid FROM stale, LATERAL (SELECT ctid FROM ingest.kept_offer WHERE match_id = stale.match_id OFFSET 0) AS kept))
),
purged AS (
    DELETE FROM ingest.kept_basis WHERE partition_id IN (SELECT partition_id FROM changed WHERE basis IS NULL)
)
INSERT INTO ingest.kept_basis SELECT partition_id, basis FROM changed WHERE basis IS NOT NULL
ON CONFLICT (partition_id) DO UPDATE SET basis = excluded.basis;

-- name: has_few_products
-- Of one source, or of all. It counts no further than it must.
SELECT NOT EXISTS (
    SELECT FROM ingest.product_row
    WHERE is_active AND partition_id = ANY(ARRAY(SELECT partition_id FROM ingest.partition WHERE source = coalesce(:source, source)))
    OFFSET :most
);

-- name: list_matches_to_keep
-- Those that are not kept, of the sources whose prices have been swept.
SELECT match_id FROM ingest.product_match WHERE partition_id = ANY(ARRAY(SELECT partition_id FROM ingest._source_state WHERE commerce_id IS NOT NULL))
EXCEPT
SELECT match_id FROM ingest.kept_offer WHERE valid_until > now()
ORDER BY 1;

-- name: lock_lane
-- One keeper to a lane, and no matcher meanwhile. The lane comes first, or two keepers and a matcher could wait for each other.
SELECT pg_advisory_xact_lock_shared(hashtext('ingest.product_match'))
FROM (
    SELECT set_config('client_connection_check_interval', '500', true), pg_advisory_xact_lock(hashtext('ingest.kept_offer') + CAST(:lane AS bigint))
) AS lane;

-- name: keep
-- Call with the lock of the matches' lane. A match of a catalog that is changing is left for next time.
WITH expired AS (
    DELETE FROM ingest.kept_offer WHERE match_id = ANY(CAST(:match_ids AS bigint[]))
)
INSERT INTO ingest.kept_offer
SELECT * FROM ingest._compared_offer
WHERE match_id = ANY(CAST(:match_ids AS bigint[])) AND lone_id = 0
  AND NOT partition_ids && ARRAY(SELECT partition_id FROM ingest._changed_catalog);

-- name: count_compared
-- A source's offers by why they cannot be compared, or under null if they can. None if it is the only source.
SELECT CASE WHEN is_cheapest IS NOT NULL THEN NULL
            WHEN standing <> 'sound' THEN doubt
            WHEN NOT is_competing THEN 'it has no price'
            WHEN suppliers > 1 THEN rtrim(regexp_replace(not_compared, '^[^ ]+/.*?: ', ''), '.')
            WHEN article IS NULL AND barcode IS NULL THEN 'it has no article and no barcode'
            WHEN brand IS NULL THEN 'it has no brand, and no rival with its article has a brand that its name holds'
            ELSE 'no other supplier lists it' END AS reason, count(*)
FROM ingest.offers
WHERE source = :source AND NOT is_own AND not_compared IS DISTINCT FROM 'Another price of this product is compared.'
  AND EXISTS (SELECT FROM ingest._source_state WHERE source <> :source AND is_configured AND commerce_id IS NOT NULL AND NOT is_own)
  AND EXISTS (SELECT FROM ingest._source_state WHERE source = :source AND commerce_id IS NOT NULL)
GROUP BY 1 ORDER BY 2 DESC, 1;

-- name: summarize
-- It runs after every sweep, so it reads the stored matches and no prices.
SELECT (SELECT count(*) FROM ingest.product_match) AS products,
       count(*) AS articles_with_several_suppliers,
       (SELECT count(*) FROM ingest.match_suggestions) AS match_suggestions
FROM (
    SELECT FROM ingest.product_match
    JOIN ingest.partition USING (partition_id)
    WHERE match_id IN (SELECT match_id FROM ingest.product_match WHERE reason IS NOT NULL)
      AND source NOT IN (SELECT source FROM ingest.source_terms WHERE is_own)
      AND partition_id NOT IN (SELECT unnest(departed_partitions) FROM ingest.offer_terms)
    GROUP BY match_id
    HAVING min(source COLLATE "C") <> max(source COLLATE "C")
) AS shared;
