-- Sweeps, their cursors, and the products, prices and stock that they store.

CREATE TABLE ingest.scope (
    scope_id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    source text NOT NULL,
    kind text NOT NULL CHECK (kind IN ('catalog', 'commerce')),
    credential text NOT NULL,
    -- When its schedule was first seen or last switched on. Null while it is off or there is none.
    watched_since timestamptz,
    -- The start of the last completed sweep, which vouches for every row that it did not mark otherwise.
    confirmed_at timestamptz,
    -- The warehouses in which absent stock is 0, as of the last full sweep. Empty is all of them; null is none.
    complete_stock text[],
    UNIQUE (source, kind, credential)
);

-- One sequence numbers products, prices and stock, so one set of ids says what a sweep has seen.
CREATE SEQUENCE ingest.row_id;

CREATE TABLE ingest.sweep (
    sweep_id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    scope_id integer NOT NULL REFERENCES ingest.scope,
    state text NOT NULL DEFAULT 'running' CHECK (
        state IN ('running', 'paused', 'failed', 'interrupted', 'cancelled', 'complete', 'expired', 'abandoned')
    ),
    is_full boolean NOT NULL,
    settings jsonb NOT NULL,
    -- Rows with a lower id were there before this sweep.
    first_row_id bigint NOT NULL DEFAULT nextval('ingest.row_id'),
    run_id text NOT NULL,
    stale_threshold_seconds integer NOT NULL,
    started_at timestamptz NOT NULL DEFAULT now(),
    updated_at timestamptz NOT NULL DEFAULT now(),
    finished_at timestamptz,
    not_before timestamptz,
    message text,
    restart_reason text,
    resumes integer NOT NULL DEFAULT 0,
    resumed_from integer,
    pages integer NOT NULL DEFAULT 0,
    records bigint NOT NULL DEFAULT 0,
    added bigint NOT NULL DEFAULT 0,
    changed bigint NOT NULL DEFAULT 0,
    retired bigint NOT NULL DEFAULT 0,
    quarantined bigint NOT NULL DEFAULT 0,
    duplicates bigint NOT NULL DEFAULT 0,
    expected_records bigint,
    total_change text,
    watermark text,
    CHECK ((finished_at IS NOT NULL) = (state IN ('complete', 'expired', 'abandoned')))
);
CREATE INDEX sweep_by_scope ON ingest.sweep (scope_id, sweep_id);
CREATE UNIQUE INDEX one_unfinished_sweep_per_scope ON ingest.sweep (scope_id) WHERE finished_at IS NULL;

CREATE TABLE ingest.incremental_sync_cursor (
    source text NOT NULL,
    scope text NOT NULL,
    sweep_id bigint NOT NULL UNIQUE REFERENCES ingest.sweep,
    boundary jsonb NOT NULL,
    updated_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (source, scope)
);
COMMENT ON TABLE ingest.incremental_sync_cursor IS 'One row per unfinished sweep: the first page not yet saved.';

-- The saved pages of unfinished sweeps.
CREATE TABLE ingest.sweep_page (
    sweep_id bigint NOT NULL REFERENCES ingest.sweep,
    page integer NOT NULL,
    -- Digests, to notice paging that goes round. The last two are null for an empty page.
    position_digest bigint NOT NULL,
    keys_digest bigint,
    content_digest bigint,
    PRIMARY KEY (sweep_id, page)
);
CREATE INDEX sweep_page_by_position ON ingest.sweep_page (sweep_id, position_digest);
CREATE INDEX sweep_page_by_keys ON ingest.sweep_page (sweep_id, keys_digest);

-- The rows that unfinished sweeps have seen, a batch at a time.
CREATE TABLE ingest.sweep_batch (
    sweep_id bigint NOT NULL REFERENCES ingest.sweep,
    seen_ids bigint[] NOT NULL,
    -- Rows whose record was quarantined: not missing, but not confirmed either.
    spared_ids bigint[] NOT NULL
) WITH (toast_tuple_target = 8160);  -- They are soon deleted, so compressing them does not pay.
CREATE INDEX sweep_batch_by_sweep ON ingest.sweep_batch (sweep_id);

CREATE TABLE ingest.quarantined_record (
    scope_id integer NOT NULL REFERENCES ingest.scope,
    digest bigint NOT NULL,
    sweep_id bigint NOT NULL,
    listing text NOT NULL,
    sku text,
    reason text NOT NULL,
    payload jsonb NOT NULL,
    first_seen_at timestamptz NOT NULL DEFAULT now(),
    last_seen_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (scope_id, digest)
);

-- A *_row table holds the present state, and its *_version table each state that has ended.
-- They have no foreign keys, which would cost a lookup for every row loaded.
CREATE TEMPORARY TABLE row_template (
    id bigint NOT NULL DEFAULT nextval('ingest.row_id'),
    -- Of the values as last received. Null makes the next sighting be compared in full.
    fingerprint bigint,
    -- The sweep that made the present state; null if a person did.
    sweep_id bigint,
    changed_at timestamptz NOT NULL DEFAULT now(),
    -- Set only while the scope's own confirmed_at does not hold for this row.
    last_confirmed_at timestamptz,
    scope_id integer NOT NULL,
    missed_sweeps integer NOT NULL DEFAULT 0,
    is_held boolean NOT NULL DEFAULT false,
    is_active boolean NOT NULL DEFAULT true,
    sku text NOT NULL
) ON COMMIT DROP;

CREATE TEMPORARY TABLE version_template (
    id bigint NOT NULL,
    valid_from timestamptz NOT NULL,
    valid_to timestamptz NOT NULL,
    is_active boolean NOT NULL
) ON COMMIT DROP;

CREATE TEMPORARY TABLE product_values (
    name text, brand text, article text, barcode text, unit text, attributes jsonb NOT NULL
) ON COMMIT DROP;

CREATE TEMPORARY TABLE price_values (
    amount numeric, amount_text text, currency text, on_request boolean NOT NULL, vat_included boolean, unit text
) ON COMMIT DROP;

CREATE TEMPORARY TABLE stock_values (
    quantity numeric, quantity_text text, unit text, warehouse_name text
) ON COMMIT DROP;

CREATE TABLE ingest.product_row (
    LIKE row_template INCLUDING DEFAULTS, LIKE product_values,
    PRIMARY KEY (id)
);
-- Prices and stock change often. With room on its own page, a changed row adds nothing to the indexes.
CREATE TABLE ingest.price_row (
    LIKE row_template INCLUDING DEFAULTS, price_type text NOT NULL, LIKE price_values,
    PRIMARY KEY (id)
) WITH (fillfactor = 90);
CREATE TABLE ingest.stock_row (
    LIKE row_template INCLUDING DEFAULTS, warehouse text NOT NULL, LIKE stock_values,
    PRIMARY KEY (id)
) WITH (fillfactor = 80);
-- Keys are only ever matched, and text_pattern_ops compares their bytes without asking the locale.
CREATE UNIQUE INDEX product_key ON ingest.product_row (scope_id, sku text_pattern_ops);
CREATE UNIQUE INDEX price_key ON ingest.price_row (scope_id, sku text_pattern_ops, price_type text_pattern_ops);
CREATE UNIQUE INDEX stock_key ON ingest.stock_row (scope_id, sku text_pattern_ops, warehouse text_pattern_ops);
CREATE INDEX held_products ON ingest.product_row (scope_id) WHERE is_held;
CREATE INDEX held_prices ON ingest.price_row (scope_id) WHERE is_held;
CREATE INDEX held_stock ON ingest.stock_row (scope_id) WHERE is_held;

CREATE TABLE ingest.product_version (LIKE version_template, LIKE product_values, PRIMARY KEY (id, valid_to));
CREATE TABLE ingest.price_version (LIKE version_template, LIKE price_values, PRIMARY KEY (id, valid_to));
CREATE TABLE ingest.stock_version (LIKE version_template, LIKE stock_values, PRIMARY KEY (id, valid_to));


CREATE VIEW ingest.products AS
SELECT s.source, s.credential, r.sku, r.name, r.brand, r.article, r.barcode, r.unit, r.attributes, r.is_active,
       r.changed_at, coalesce(r.last_confirmed_at, greatest(r.changed_at, s.confirmed_at)) AS confirmed_at
FROM ingest.product_row r
JOIN ingest.scope s USING (scope_id);

CREATE VIEW ingest.prices AS
SELECT s.source, s.credential, r.sku, r.price_type, r.amount, r.currency, r.on_request, r.amount_text,
       r.vat_included, r.unit,
       r.changed_at, coalesce(r.last_confirmed_at, greatest(r.changed_at, s.confirmed_at)) AS confirmed_at
FROM ingest.price_row r
JOIN ingest.scope s USING (scope_id)
LEFT JOIN ingest.scope c ON (c.source, c.kind, c.credential) = (s.source, 'catalog', s.credential)
WHERE r.is_active
  AND NOT EXISTS (SELECT FROM ingest.product_row p WHERE (p.scope_id, p.sku) = (c.scope_id, r.sku) AND NOT p.is_active);

CREATE VIEW ingest.stock AS
SELECT s.source, s.credential, r.sku, nullif(r.warehouse, '') AS warehouse, r.quantity, r.unit, r.quantity_text,
       r.warehouse_name,
       r.changed_at, coalesce(r.last_confirmed_at, greatest(r.changed_at, s.confirmed_at)) AS confirmed_at
FROM ingest.stock_row r
JOIN ingest.scope s USING (scope_id)
LEFT JOIN ingest.scope c ON (c.source, c.kind, c.credential) = (s.source, 'catalog', s.credential)
WHERE r.is_active
  AND NOT EXISTS (SELECT FROM ingest.product_row p WHERE (p.scope_id, p.sku) = (c.scope_id, r.sku) AND NOT p.is_active);

CREATE VIEW ingest.product_history AS
SELECT s.source, s.credential, r.sku, v.name, v.brand, v.article, v.barcode, v.unit, v.attributes, v.is_active,
       v.valid_from, v.valid_to
FROM ingest.product_version v
JOIN ingest.product_row r USING (id)
JOIN ingest.scope s USING (scope_id)
UNION ALL
SELECT source, credential, sku, name, brand, article, barcode, unit, attributes, is_active, changed_at, NULL
FROM ingest.products;

CREATE VIEW ingest.price_history AS
SELECT s.source, s.credential, r.sku, r.price_type, v.amount, v.currency, v.on_request, v.amount_text,
       v.vat_included, v.unit, v.valid_from, v.valid_to
FROM ingest.price_version v
JOIN ingest.price_row r USING (id)
JOIN ingest.scope s USING (scope_id)
WHERE v.is_active
UNION ALL
SELECT s.source, s.credential, r.sku, r.price_type, r.amount, r.currency, r.on_request, r.amount_text,
       r.vat_included, r.unit, r.changed_at, NULL
FROM ingest.price_row r
JOIN ingest.scope s USING (scope_id)
WHERE r.is_active;

CREATE VIEW ingest.stock_history AS
SELECT s.source, s.credential, r.sku, nullif(r.warehouse, '') AS warehouse, v.quantity, v.unit, v.quantity_text,
       v.warehouse_name, v.valid_from, v.valid_to
FROM ingest.stock_version v
JOIN ingest.stock_row r USING (id)
JOIN ingest.scope s USING (scope_id)
WHERE v.is_active
UNION ALL
SELECT s.source, s.credential, r.sku, nullif(r.warehouse, ''), r.quantity, r.unit, r.quantity_text,
       r.warehouse_name, r.changed_at, NULL
FROM ingest.stock_row r
JOIN ingest.scope s USING (scope_id)
WHERE r.is_active;

CREATE VIEW ingest.quarantine AS
SELECT s.source, s.credential, s.kind, q.sku, q.reason, q.payload, q.first_seen_at, q.last_seen_at, q.sweep_id
FROM ingest.quarantined_record q
JOIN ingest.scope s USING (scope_id);

-- Who holds each scope's advisory lock. A holder names its connection after its run.
CREATE FUNCTION ingest.scope_locks() RETURNS TABLE (scope_id integer, pid integer, run_id text)
LANGUAGE sql ROWS 10 AS $$
    SELECT l.objid::integer, l.pid, a.application_name
    FROM pg_locks l
    JOIN pg_stat_activity a USING (pid)
    WHERE l.locktype = 'advisory' AND l.granted AND l.classid = 1768843109 AND l.objsubid = 2
      AND l.database = (SELECT oid FROM pg_database WHERE datname = current_database())
$$;

CREATE VIEW ingest.sweeps AS
SELECT w.sweep_id, s.source, s.credential, s.kind,
       -- A run that was killed had no chance to say so.
       CASE WHEN w.state = 'running' AND w.scope_id NOT IN (SELECT scope_id FROM ingest.scope_locks())
            THEN 'interrupted' ELSE w.state END AS state,
       w.is_full, w.run_id, w.stale_threshold_seconds, w.started_at, w.updated_at, w.finished_at, w.not_before,
       w.message, w.restart_reason, w.resumes, w.resumed_from, w.pages, w.records, w.expected_records,
       w.added, w.changed, w.retired, w.quarantined, w.duplicates, w.total_change, w.watermark
FROM ingest.sweep w
JOIN ingest.scope s USING (scope_id);


COMMENT ON VIEW ingest.products IS 'One row per product that a supplier lists or once listed.';
COMMENT ON VIEW ingest.prices IS 'One row per product and price type, without retired products.';
COMMENT ON VIEW ingest.stock IS 'One row per product and warehouse, without retired products.';
COMMENT ON VIEW ingest.product_history IS 'One row per state that a product has been in, retired included.';
COMMENT ON VIEW ingest.price_history IS 'One row per value that a price has had. A withdrawn price leaves a gap.';
COMMENT ON VIEW ingest.stock_history IS 'One row per level that stock has had. A withdrawn row leaves a gap.';
COMMENT ON VIEW ingest.quarantine IS 'One row per distinct record that could not be stored.';
COMMENT ON VIEW ingest.sweeps IS 'One row per sweep, however many runs it took.';

-- A column means the same in every view that has it.
DO $$
DECLARE
    described record;
BEGIN
    FOR described IN
        SELECT c.table_name, c.column_name, m.meaning
        FROM information_schema.columns c
        JOIN information_schema.views USING (table_schema, table_name)
        JOIN (VALUES
            ('source', 'The source''s name in the config.'),
            ('credential', 'The name of the account that was swept: the Dagster partition.'),
            ('kind', 'catalog or commerce.'),
            ('sku', 'The supplier''s own key for the product, as text.'),
            ('name', 'The product''s name.'),
            ('brand', 'The maker or trade mark.'),
            ('article', 'The maker''s article number.'),
            ('barcode', 'The barcode, as text.'),
            ('unit', 'The unit of measure, as the supplier spells it.'),
            ('attributes', 'The fields of the record that are neither mapped nor ignored.'),
            ('is_active', 'False once the product has retired.'),
            ('changed_at', 'When the present values were stored.'),
            ('confirmed_at', 'The supplier still gave these values at this time or later.'),
            ('valid_from', 'When these values were stored.'),
            ('valid_to', 'When they were replaced or withdrawn; null while they hold.'),
            ('price_type', 'Which of the supplier''s prices this is.'),
            ('amount', 'The exact price; null if the supplier gave no number.'),
            ('amount_text', 'The words that the supplier gave in place of a price.'),
            ('currency', 'The currency; null if unknown.'),
            ('on_request', 'True if the supplier quotes this price only on request.'),
            ('vat_included', 'Whether the amount includes VAT; null if unknown.'),
            ('warehouse', 'The supplier''s key for the warehouse; null if it names none.'),
            ('warehouse_name', 'The warehouse''s name, where the supplier gives one.'),
            ('quantity', 'The exact quantity; null if the supplier gave no number.'),
            ('quantity_text', 'The words that the supplier gave in place of a quantity.'),
            ('reason', 'Why the record could not be stored.'),
            ('payload', 'The record as received, with secrets concealed.'),
            ('first_seen_at', 'When the record was first quarantined.'),
            ('last_seen_at', 'When the supplier last sent it.'),
            ('sweep_id', 'The sweep''s number; in quarantine, the last sweep that met the record.'),
            ('state', 'running, paused, failed, interrupted or cancelled while unfinished; then complete, expired or abandoned.'),
            ('is_full', 'False if the sweep asked only for changes.'),
            ('run_id', 'The Dagster run that last worked on the sweep.'),
            ('stale_threshold_seconds', 'The threshold in that run''s config.'),
            ('started_at', 'When the sweep''s first run began it.'),
            ('updated_at', 'When it last saved a page or changed state.'),
            ('finished_at', 'When it ended; null while it has a cursor.'),
            ('not_before', 'When a paused sweep may go on.'),
            ('message', 'Why it failed, paused or was given up.'),
            ('restart_reason', 'Why it began in place of an unfinished sweep.'),
            ('resumes', 'How many later runs took it up.'),
            ('resumed_from', 'The page at which the last of those began; null if there was none.'),
            ('pages', 'Pages saved.'),
            ('records', 'Records on those pages, good and bad.'),
            ('expected_records', 'Records in all, by the supplier''s totals or the previous sweep; null if unknown.'),
            ('added', 'Rows stored for the first time.'),
            ('changed', 'Rows that got new values, came back, or went to zero stock.'),
            ('retired', 'Products retired, or price and stock rows closed.'),
            ('quarantined', 'Records that could not be stored.'),
            ('duplicates', 'Rows whose key the sweep had already seen.'),
            ('total_change', 'How the supplier''s total moved during the sweep; null if it held steady.'),
            ('watermark', 'The date or revision from which the next incremental sweep asks.')
        ) AS m (column_name, meaning) USING (column_name)
        WHERE c.table_schema = 'ingest'
    LOOP
        EXECUTE format('COMMENT ON COLUMN ingest.%I.%I IS %L', described.table_name, described.column_name, described.meaning);
    END LOOP;
END
$$;
