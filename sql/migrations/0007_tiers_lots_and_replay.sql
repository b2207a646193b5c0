-- Quantity breaks, packs and VAT rates. History that hides what the present views hid. Lots, repeats and safe replay.

ALTER TABLE ingest.product_row ADD pack_size numeric, ADD order_multiple numeric;
ALTER TABLE ingest.product_version ADD pack_size numeric, ADD order_multiple numeric;

-- price_row has a row for each tier. Of a SKU's tiers of one type, `prices` shows the one for the smallest order:
-- the one with no min_quantity, or else the lowest.
ALTER TABLE ingest.price_row
    ADD min_quantity numeric, ADD vat_rate numeric, ADD pack_size numeric, ADD order_multiple numeric;
ALTER TABLE ingest.price_version ADD vat_rate numeric, ADD pack_size numeric, ADD order_multiple numeric;
DROP INDEX ingest.price_key;
CREATE UNIQUE INDEX price_key
    ON ingest.price_row (partition_id, sku text_pattern_ops, price_type text_pattern_ops, min_quantity) NULLS NOT DISTINCT;

-- Few rows are tiers or retired, and the views look for just those.
CREATE INDEX price_tiers ON ingest.price_row (id) WHERE min_quantity IS NOT NULL;
CREATE INDEX retired_products ON ingest.product_row (partition_id, sku text_pattern_ops) WHERE NOT is_active;
CREATE INDEX retired_product_versions ON ingest.product_version (id) WHERE NOT is_active;

-- A digest of the listing that the batch came from.
ALTER TABLE ingest.sweep_batch ADD listing_digest bigint;
DROP INDEX ingest.sweep_batch_by_sweep;
CREATE INDEX sweep_batch_by_listing ON ingest.sweep_batch (sweep_id, listing_digest);

-- What an unfinished sweep was sent and the stored rows do not show, such as the loser of two rows with one key.
CREATE TABLE ingest.sweep_variant (
    sweep_id bigint NOT NULL REFERENCES ingest.incremental_sync_cursor (sweep_id) ON DELETE CASCADE,
    listing_digest bigint NOT NULL,
    fingerprint bigint NOT NULL,
    first_page integer NOT NULL,
    PRIMARY KEY (sweep_id, listing_digest, fingerprint)
);

-- The lots that an unfinished sweep has yet to add up, a batch at a time.
CREATE TABLE ingest.sweep_lots (
    sweep_id bigint NOT NULL REFERENCES ingest.incremental_sync_cursor (sweep_id) ON DELETE CASCADE,
    lots json NOT NULL,
    -- A lot of each of these was quarantined, so its sum is unknown.
    spared_skus text[] NOT NULL
);
CREATE INDEX sweep_lots_by_sweep ON ingest.sweep_lots (sweep_id);

ALTER TABLE ingest.quarantined_record
    ADD cause text,
    -- False if the payload is not the record as it was sent, or if it cannot be told what has become of its SKU.
    ADD is_replayable boolean NOT NULL DEFAULT true,
    -- Of one sweep's records, the highest counts: its place in the sweep, negated where the first record wins.
    ADD precedence bigint NOT NULL DEFAULT 0,
    -- What the supplier has given or withdrawn since: the keys of rows, or a table's name for all of the SKU's rows.
    ADD outdated text[] NOT NULL DEFAULT '{}';
CREATE INDEX quarantined_record_by_sku ON ingest.quarantined_record (partition_id, sku text_pattern_ops);

-- Of the records that are here already, a feed's have no known order, and some payloads were concealed, cleaned or cut.
UPDATE ingest.quarantined_record q
SET cause = regexp_replace(regexp_replace(reason, '^(\w+) "[^"]*" is ', '\1 is '), ' is \S+, which is not', ' is not'),
    is_replayable = NOT (
        CAST(payload AS text) ~ '\$\{\w+(\|url)?\}|\uFFFD'
        OR reason LIKE 'The record is nested more than%'
        OR EXISTS (SELECT FROM ingest.sweep w WHERE w.partition_id = q.partition_id AND w.watermark IS NOT NULL)
    );
ALTER TABLE ingest.quarantined_record ALTER cause SET NOT NULL;


CREATE OR REPLACE VIEW ingest.quarantine AS
SELECT s.source, s.credential, s.kind, q.sku, q.reason, q.payload, q.first_seen_at, q.last_seen_at, q.sweep_id, q.cause
FROM ingest.quarantined_record q
JOIN ingest.partition s USING (partition_id);

CREATE OR REPLACE VIEW ingest.products AS
SELECT s.source, s.credential, r.sku, r.name, r.brand, r.article, r.barcode, r.unit, r.attributes, r.is_active,
       r.changed_at, coalesce(r.last_confirmed_at, greatest(r.changed_at, s.confirmed_at)) AS confirmed_at,
       r.pack_size, r.order_multiple
FROM ingest.product_row r
JOIN ingest.partition s USING (partition_id);

CREATE OR REPLACE VIEW ingest.product_history AS
SELECT s.source, s.credential, r.sku, v.name, v.brand, v.article, v.barcode, v.unit, v.attributes, v.is_active,
       v.valid_from, v.valid_to, v.pack_size, v.order_multiple
FROM ingest.product_version v
JOIN ingest.product_row r USING (id)
JOIN ingest.partition s USING (partition_id)
UNION ALL
SELECT source, credential, sku, name, brand, article, barcode, unit, attributes, is_active, changed_at, NULL,
       pack_size, order_multiple
FROM ingest.products;

CREATE VIEW ingest.price_breaks AS
SELECT s.source, s.credential, r.sku, r.price_type, r.min_quantity, r.amount, r.currency, r.on_request, r.amount_text,
       r.vat_included, r.unit, r.vat_rate, r.pack_size, r.order_multiple,
       r.changed_at, coalesce(r.last_confirmed_at, greatest(r.changed_at, s.confirmed_at)) AS confirmed_at
FROM ingest.price_row r
JOIN ingest.partition s USING (partition_id)
LEFT JOIN ingest.partition c ON (c.source, c.kind, c.credential) = (s.source, 'catalog', s.credential)
WHERE r.is_active
  AND NOT EXISTS (SELECT FROM ingest.product_row p WHERE (p.partition_id, p.sku) = (c.partition_id, r.sku) AND NOT p.is_active);

CREATE OR REPLACE VIEW ingest.prices AS
SELECT s.source, s.credential, r.sku, r.price_type, r.amount, r.currency, r.on_request, r.amount_text,
       r.vat_included, r.unit,
       r.changed_at, coalesce(r.last_confirmed_at, greatest(r.changed_at, s.confirmed_at)) AS confirmed_at,
       r.min_quantity, r.vat_rate, r.pack_size, r.order_multiple
FROM ingest.price_row r
JOIN ingest.partition s USING (partition_id)
LEFT JOIN ingest.partition c ON (c.source, c.kind, c.credential) = (s.source, 'catalog', s.credential)
WHERE r.is_active
  AND NOT EXISTS (SELECT FROM ingest.product_row p WHERE (p.partition_id, p.sku) = (c.partition_id, r.sku) AND NOT p.is_active)
  AND NOT EXISTS (
      SELECT FROM ingest.price_row tier
      JOIN ingest.price_row smaller USING (partition_id, sku, price_type)
      WHERE tier.id = r.id AND tier.min_quantity IS NOT NULL
        AND smaller.is_active AND coalesce(smaller.min_quantity, -1) < tier.min_quantity
  );

-- When each product was retired. Meanwhile the present views hid its prices and stock, so their history does too.
CREATE VIEW ingest.retirements AS
SELECT s.source, s.credential, r.sku, v.valid_from AS retired_at, v.valid_to AS returned_at
FROM ingest.product_version v
JOIN ingest.product_row r USING (id)
JOIN ingest.partition s USING (partition_id)
WHERE NOT v.is_active AND v.valid_from < v.valid_to
UNION ALL
SELECT s.source, s.credential, r.sku, r.changed_at, NULL
FROM ingest.product_row r
JOIN ingest.partition s USING (partition_id)
WHERE NOT r.is_active;

-- Each history has two parts. Rows that nothing ever hid, which are nearly all, pass as they are stored.
-- The others lose the spans in which they were hidden, which may cut one state into several.
CREATE OR REPLACE VIEW ingest.stock_history AS
WITH state AS NOT MATERIALIZED (
    SELECT s.source, s.credential, r.sku, r.warehouse, v.quantity, v.unit, v.quantity_text, v.warehouse_name,
           v.valid_from, v.valid_to
    FROM ingest.stock_version v
    JOIN ingest.stock_row r USING (id)
    JOIN ingest.partition s USING (partition_id)
    WHERE v.is_active
    UNION ALL
    SELECT s.source, s.credential, r.sku, r.warehouse, r.quantity, r.unit, r.quantity_text, r.warehouse_name,
           r.changed_at, NULL
    FROM ingest.stock_row r
    JOIN ingest.partition s USING (partition_id)
    WHERE r.is_active
),
hidden AS NOT MATERIALIZED (
    SELECT source, credential, sku, range_agg(tstzrange(retired_at, returned_at)) AS spans
    FROM ingest.retirements
    GROUP BY source, credential, sku
)
SELECT source, credential, sku, nullif(warehouse, '') AS warehouse, quantity, unit, quantity_text, warehouse_name,
       valid_from, valid_to
FROM state
WHERE NOT EXISTS (
    SELECT FROM ingest.retirements p WHERE (p.source, p.credential, p.sku) = (state.source, state.credential, state.sku)
)
UNION ALL
SELECT source, credential, sku, nullif(warehouse, ''), quantity, unit, quantity_text, warehouse_name,
       lower(shown), upper(shown)
FROM state
JOIN hidden USING (source, credential, sku)
CROSS JOIN unnest(multirange(tstzrange(least(valid_from, valid_to), valid_to)) - spans) AS shown;

CREATE VIEW ingest.price_break_history AS
WITH state AS NOT MATERIALIZED (
    SELECT s.source, s.credential, r.sku, r.price_type, r.min_quantity, v.amount, v.currency, v.on_request,
           v.amount_text, v.vat_included, v.unit, v.vat_rate, v.pack_size, v.order_multiple, v.valid_from, v.valid_to
    FROM ingest.price_version v
    JOIN ingest.price_row r USING (id)
    JOIN ingest.partition s USING (partition_id)
    WHERE v.is_active
    UNION ALL
    SELECT s.source, s.credential, r.sku, r.price_type, r.min_quantity, r.amount, r.currency, r.on_request,
           r.amount_text, r.vat_included, r.unit, r.vat_rate, r.pack_size, r.order_multiple, r.changed_at, NULL
    FROM ingest.price_row r
    JOIN ingest.partition s USING (partition_id)
    WHERE r.is_active
),
hidden AS NOT MATERIALIZED (
    SELECT source, credential, sku, range_agg(tstzrange(retired_at, returned_at)) AS spans
    FROM ingest.retirements
    GROUP BY source, credential, sku
)
SELECT *
FROM state
WHERE NOT EXISTS (
    SELECT FROM ingest.retirements p WHERE (p.source, p.credential, p.sku) = (state.source, state.credential, state.sku)
)
UNION ALL
SELECT source, credential, sku, price_type, min_quantity, amount, currency, on_request, amount_text, vat_included,
       unit, vat_rate, pack_size, order_multiple, lower(shown), upper(shown)
FROM state
JOIN hidden USING (source, credential, sku)
CROSS JOIN unnest(multirange(tstzrange(least(valid_from, valid_to), valid_to)) - spans) AS shown;

-- A tier is also hidden while there is a smaller one.
CREATE OR REPLACE VIEW ingest.price_history AS
WITH hidden AS NOT MATERIALIZED (
    SELECT s.source, s.credential, sku, price_type, tier.min_quantity,
           coalesce(range_agg(offered.span), '{}') AS spans
    FROM ingest.price_row tier
    JOIN ingest.price_row other USING (partition_id, sku, price_type)
    JOIN ingest.partition s USING (partition_id)
    LEFT JOIN LATERAL (
        SELECT tstzrange(other.changed_at, NULL) WHERE other.is_active
        UNION ALL
        SELECT tstzrange(least(valid_from, valid_to), valid_to) FROM ingest.price_version WHERE id = other.id AND is_active
    ) AS offered (span) ON coalesce(other.min_quantity, -1) < tier.min_quantity
    WHERE tier.min_quantity IS NOT NULL
    GROUP BY s.source, s.credential, sku, price_type, tier.min_quantity
)
SELECT source, credential, sku, price_type, amount, currency, on_request, amount_text, vat_included, unit,
       valid_from, valid_to, min_quantity, vat_rate, pack_size, order_multiple
FROM ingest.price_break_history
WHERE min_quantity IS NULL
UNION ALL
SELECT source, credential, sku, price_type, amount, currency, on_request, amount_text, vat_included, unit,
       lower(shown), upper(shown), min_quantity, vat_rate, pack_size, order_multiple
FROM ingest.price_break_history
JOIN hidden USING (source, credential, sku, price_type, min_quantity)
CROSS JOIN unnest(multirange(tstzrange(least(valid_from, valid_to), valid_to)) - spans) AS shown
WHERE min_quantity IS NOT NULL;

-- A move is from one amount that `prices` showed to the next. Most are one stored version and its successor, which
-- an index finds by date. A price that has tiers, or that moved while its product was retired, is read from history.
CREATE OR REPLACE VIEW ingest.price_changes AS
WITH intricate AS NOT MATERIALIZED (
    SELECT s.source, s.credential, r.sku, r.price_type
    FROM ingest.price_row r
    JOIN ingest.partition s USING (partition_id)
    WHERE r.min_quantity IS NOT NULL
    UNION
    SELECT s.source, s.credential, r.sku, r.price_type
    FROM ingest.retirements p
    JOIN ingest.partition s USING (source, credential)
    JOIN ingest.price_row r USING (partition_id, sku)
    JOIN ingest.price_version v USING (id)
    WHERE v.valid_to <@ tstzrange(p.retired_at, p.returned_at)
),
move AS NOT MATERIALIZED (
    SELECT s.source, s.credential, r.sku, r.price_type, old.amount AS old_amount, new.amount AS new_amount,
           old.currency AS old_currency, new.currency, new.on_request, old.valid_to AS changed_at
    FROM ingest.price_version old
    JOIN ingest.price_row r USING (id)
    JOIN ingest.partition s USING (partition_id)
    CROSS JOIN LATERAL (
        SELECT amount, currency, on_request FROM ingest.price_version WHERE (id, valid_from) = (old.id, old.valid_to)
        UNION ALL
        SELECT r.amount, r.currency, r.on_request WHERE r.changed_at = old.valid_to
    ) AS new
    WHERE NOT EXISTS (
        SELECT FROM intricate i
        WHERE (i.source, i.credential, i.sku, i.price_type) = (s.source, s.credential, r.sku, r.price_type)
    )
    UNION ALL
    SELECT source, credential, sku, price_type, old_amount, amount, old_currency, currency, on_request, valid_from
    FROM (
        SELECT source, credential, sku, price_type, amount, currency, on_request, valid_from,
               lag(amount) OVER in_order AS old_amount, lag(currency) OVER in_order AS old_currency,
               row_number() OVER in_order AS place
        FROM ingest.price_history
        JOIN intricate USING (source, credential, sku, price_type)
        WINDOW in_order AS (PARTITION BY source, credential, sku, price_type ORDER BY valid_from)
    ) AS shown
    WHERE place > 1
)
SELECT m.source, m.credential, m.sku, p.name, m.price_type, m.old_amount, m.new_amount, m.old_currency, m.currency,
       CASE WHEN m.old_currency IS NOT DISTINCT FROM m.currency
            THEN round((m.new_amount / nullif(m.old_amount, 0) - 1) * 100, 2) END AS change_percent,
       m.on_request, m.changed_at
FROM move m
LEFT JOIN ingest.partition c ON (c.source, c.kind, c.credential) = (m.source, 'catalog', m.credential)
LEFT JOIN ingest.product_row p ON (p.partition_id, p.sku) = (c.partition_id, m.sku)
WHERE (m.old_amount, m.old_currency) IS DISTINCT FROM (m.new_amount, m.currency);


COMMENT ON VIEW ingest.prices IS 'One row per product and price type: the price for the smallest order. Without retired products.';
COMMENT ON VIEW ingest.price_breaks IS 'One row per product, price type and quantity break, without retired products.';
COMMENT ON VIEW ingest.retirements IS 'One row per time that a product has retired.';
COMMENT ON VIEW ingest.price_history IS 'One row per value that prices has shown. A withdrawn price or a retired product leaves a gap.';
COMMENT ON VIEW ingest.price_break_history IS 'One row per value that price_breaks has shown.';
COMMENT ON VIEW ingest.stock_history IS 'One row per level that stock has shown. A withdrawn row or a retired product leaves a gap.';

-- A column that the earlier views have keeps its comment.
DO $$
DECLARE
    described record;
BEGIN
    FOR described IN
        SELECT c.table_name, c.column_name, coalesce(m.meaning, (
            SELECT col_description(attrelid, attnum) FROM pg_attribute
            WHERE attrelid IN ('ingest.prices'::regclass, 'ingest.price_history'::regclass) AND attname = c.column_name
            LIMIT 1
        )) AS meaning
        FROM information_schema.columns c
        JOIN information_schema.views USING (table_schema, table_name)
        LEFT JOIN (VALUES
            ('min_quantity', 'The smallest order to which the price applies; null if the supplier names none.'),
            ('vat_rate', 'The VAT rate, as a percentage; null if unknown.'),
            ('pack_size', 'How many base units one unit holds; null if unknown.'),
            ('order_multiple', 'Orders are multiples of this many units; null if unknown.'),
            ('cause', 'The reason without the record''s own values, to group by.'),
            ('retired_at', 'When the product retired.'),
            ('returned_at', 'When it was listed again; null while it is retired.')
        ) AS m (column_name, meaning) USING (column_name)
        WHERE c.table_schema = 'ingest'
          AND c.table_name IN ('products', 'product_history', 'prices', 'price_history', 'price_breaks',
                               'price_break_history', 'retirements', 'quarantine')
          AND col_description(format('ingest.%I', c.table_name)::regclass, c.ordinal_position::integer) IS NULL
    LOOP
        EXECUTE format('COMMENT ON COLUMN ingest.%I.%I IS %L', described.table_name, described.column_name, described.meaning);
    END LOOP;
END
$$;
