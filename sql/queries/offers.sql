-- The terms that offers are compared on, and offers as they were.

-- name: get_definition
-- A view's SQL, from which a copy over past rows is made.
SELECT pg_get_viewdef(CAST('ingest.' || :view AS regclass));

-- name: list_idle_rules
-- The products that `same` or `different` names, and that no catalog lists.
SELECT DISTINCT entry
FROM unnest(CAST(:names AS text[])) AS entry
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

-- name: prepare_recall
-- The other twins that the views of offers read. Starting from today's matches keeps their ids where it can.
CREATE TEMPORARY TABLE product_match (LIKE ingest.product_match INCLUDING DEFAULTS) ON COMMIT DROP;
INSERT INTO pg_temp.product_match SELECT * FROM ingest.product_match;
CREATE TEMPORARY TABLE match_backlog (LIKE ingest.match_backlog) ON COMMIT DROP;
-- Any product may have been different then, or may have had no match.
INSERT INTO pg_temp.match_backlog (changed_ids) SELECT array_agg(id) FROM pg_temp.product_match GROUP BY id >> 16;
INSERT INTO pg_temp.match_backlog (first_id) VALUES (0);
-- Whether a stock list was complete then is not kept, so a product with no stock row has unknown stock.
CREATE TEMPORARY TABLE partition ON COMMIT DROP AS
SELECT partition_id, source, kind, credential, CAST(NULL AS timestamptz) AS confirmed_at, CAST(NULL AS text[]) AS complete_stock
FROM ingest.partition;

CREATE INDEX ON pg_temp.product_row (id);
CREATE INDEX ON pg_temp.price_row (partition_id, sku text_pattern_ops);
CREATE INDEX ON pg_temp.stock_row (partition_id, sku text_pattern_ops);
CREATE INDEX ON pg_temp.product_match (id);
CREATE INDEX ON pg_temp.product_match (match_id);
CREATE INDEX ON pg_temp.product_match (article_key);
CREATE INDEX ON pg_temp.product_match (barcode_key);
ANALYZE pg_temp.product_row, pg_temp.price_row, pg_temp.stock_row, pg_temp.product_match, pg_temp.match_backlog, pg_temp.partition;

-- name: recall_rows
-- A temporary twin of a table, with the rows that were active at a time. When each was confirmed is not kept.
CREATE TEMPORARY TABLE {entity}_row ON COMMIT DROP AS
SELECT *, true AS is_active, CAST(NULL AS timestamptz) AS changed_at, CAST(NULL AS timestamptz) AS last_confirmed_at
FROM (
    SELECT id, partition_id, {keys}, {values} FROM ingest.{entity}_row WHERE is_active AND changed_at <= :at
    UNION ALL
    SELECT id, partition_id, {keys}, {values}
    FROM ingest.{entity}_version
    JOIN (SELECT id, partition_id, {keys} FROM ingest.{entity}_row) AS keyed USING (id)
    WHERE is_active AND valid_from <= :at AND valid_to > :at
) AS state;

-- name: save_terms
-- Make the stored terms equal to the config's, writing only if they differ.
UPDATE ingest.offer_terms AS stored
SET (currency, exchange_rates, vat_rate, vat_rates_by_source, departed_partitions)
  = (wanted.currency, wanted.exchange_rates, wanted.vat_rate, wanted.vat_rates_by_source, wanted.departed_partitions)
FROM (
    SELECT ingest.read_currency(:currency) AS currency,
           (
               SELECT coalesce(jsonb_object_agg(ingest.read_currency(key), value), jsonb_build_object())
               FROM jsonb_each(CAST(:exchange_rates AS jsonb))
           ) AS exchange_rates,
           CAST(:vat_rate AS numeric) AS vat_rate,
           CAST(:vat_rates_by_source AS jsonb) AS vat_rates_by_source,
           ARRAY(
               SELECT partition_id FROM ingest.partition
               WHERE concat_ws('/', source, kind, credential) <> ALL(CAST(:partitions AS text[]))
               ORDER BY partition_id
           ) AS departed_partitions
) AS wanted
WHERE (stored.currency, stored.exchange_rates, stored.vat_rate, stored.vat_rates_by_source, stored.departed_partitions)
    IS DISTINCT FROM (wanted.currency, wanted.exchange_rates, wanted.vat_rate, wanted.vat_rates_by_source, wanted.departed_partitions);

-- name: summarize
-- It runs after every sweep, so it reads the stored matches and no prices.
SELECT (SELECT count(*) FROM ingest.product_match) AS products,
       count(*) AS articles_with_several_suppliers,
       (SELECT count(*) FROM ingest.match_suggestions) AS match_suggestions
FROM (
    SELECT FROM ingest.product_match
    JOIN ingest.partition USING (partition_id)
    WHERE reason IS NOT NULL AND partition_id NOT IN (SELECT unnest(departed_partitions) FROM ingest.offer_terms)
    GROUP BY match_id
    HAVING min(source COLLATE "C") <> max(source COLLATE "C")
) AS shared;
