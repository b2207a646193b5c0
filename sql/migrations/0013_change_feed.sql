-- One ordered feed of what changed in the views `products`, `prices` and `stock`.
--
-- Triggers note what a transaction writes, and as it commits, publish_changes() numbers the changes under a lock that
-- lasts until the commit is visible. So no change ever appears below one that a reader has seen.
-- New rows are not copied: one change_load stands for all that a transaction added to a table. The values are read
-- from the row itself until it first changes, and only then are they copied to change_entry, under the same number.

CREATE TYPE ingest.change_values AS (
    price_type text, warehouse text, is_active boolean,
    name text, brand text, article text, barcode text, attributes jsonb,
    amount numeric, amount_text text, currency text, on_request boolean, vat_included boolean, vat_rate numeric,
    min_quantity numeric,
    quantity numeric, quantity_text text, warehouse_name text,
    unit text, pack_size numeric, order_multiple numeric
);

-- Its one row is also the lock.
CREATE TABLE ingest.change_head (
    is_only_row boolean PRIMARY KEY DEFAULT true CHECK (is_only_row),
    last_change_id bigint NOT NULL DEFAULT 0,
    expired_change_id bigint NOT NULL DEFAULT 0,
    has_older_rows boolean NOT NULL
);
INSERT INTO ingest.change_head (has_older_rows)
SELECT EXISTS (TABLE ingest.product_row) OR EXISTS (TABLE ingest.price_row) OR EXISTS (TABLE ingest.stock_row);

-- An entry keeps the name that its source had at the time.
CREATE TABLE ingest.change_entry (
    change_id bigint PRIMARY KEY,
    changed_at timestamptz NOT NULL DEFAULT now(),
    partition_id integer NOT NULL,
    entity text NOT NULL,
    action text NOT NULL,
    source text NOT NULL,
    credential text NOT NULL,
    sku text NOT NULL,
    new_values ingest.change_values NOT NULL
);

CREATE TABLE ingest.change_load (
    -- A row's change_id is its id plus this.
    shift bigint NOT NULL,
    changed_at timestamptz NOT NULL DEFAULT now(),
    partition_id integer NOT NULL,
    entity text NOT NULL,
    source text NOT NULL,
    credential text NOT NULL,
    -- They may include ids that other tables or partitions drew meanwhile.
    row_ids int8multirange NOT NULL
);
CREATE INDEX change_load_by_row ON ingest.change_load (partition_id, entity, upper(row_ids));

CREATE TABLE ingest.change_consumer (
    name text PRIMARY KEY,
    -- Null until something has been written for it.
    last_change_id bigint
);

CREATE INDEX price_tiers_by_partition ON ingest.price_row (partition_id) WHERE min_quantity IS NOT NULL;

-- What open transactions have written. No row of these two tables is ever committed.
CREATE UNLOGGED TABLE ingest.change_work (
    transaction_id xid8 NOT NULL DEFAULT pg_current_xact_id(),
    entity text NOT NULL,
    partition_id integer NOT NULL,
    new_ids int8multirange NOT NULL DEFAULT '{}',
    PRIMARY KEY (transaction_id, entity, partition_id)
);
CREATE UNLOGGED TABLE ingest.change_draft (
    transaction_id xid8 NOT NULL DEFAULT pg_current_xact_id(),
    id bigint NOT NULL,
    partition_id integer NOT NULL,
    entity text NOT NULL,
    sku text NOT NULL,
    part text NOT NULL,
    -- As the transaction found the row; null if it added it.
    old_values ingest.change_values
);
CREATE UNIQUE INDEX change_draft_key
    ON ingest.change_draft (transaction_id, entity, partition_id, sku text_pattern_ops, part text_pattern_ops, id);


CREATE FUNCTION ingest.describe_product(r ingest.product_row) RETURNS ingest.change_values
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT ROW(
        NULL, NULL, r.is_active, r.name, r.brand, r.article, r.barcode, r.attributes,
        NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, r.unit, r.pack_size, r.order_multiple
    )::ingest.change_values
$$;

CREATE FUNCTION ingest.describe_price(r ingest.price_row) RETURNS ingest.change_values
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT ROW(
        r.price_type, NULL, r.is_active, NULL, NULL, NULL, NULL, NULL,
        r.amount, r.amount_text, r.currency, r.on_request, r.vat_included, r.vat_rate, r.min_quantity,
        NULL, NULL, NULL, r.unit, r.pack_size, r.order_multiple
    )::ingest.change_values
$$;

CREATE FUNCTION ingest.describe_stock(r ingest.stock_row) RETURNS ingest.change_values
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT ROW(
        NULL, nullif(r.warehouse, ''), r.is_active, NULL, NULL, NULL, NULL, NULL,
        NULL, NULL, NULL, NULL, NULL, NULL, NULL, r.quantity, r.quantity_text, r.warehouse_name, r.unit, NULL, NULL
    )::ingest.change_values
$$;

-- Of a row that has left its view, only the key remains.
CREATE FUNCTION ingest.describe_removal(was ingest.change_values) RETURNS ingest.change_values
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT ROW(
        was.price_type, was.warehouse, NULL, NULL, NULL, NULL, NULL, NULL,
        NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL
    )::ingest.change_values
$$;

-- The rows of one of the three tables, all in one shape. A SKU and a part are the key of a row in its view.
-- Callers look rows up by one index, behind OFFSET 0, so that no estimate can make them scan a partition.
CREATE FUNCTION ingest.list_rows(entity text) RETURNS TABLE (
    id bigint, partition_id integer, sku text, part text, is_active boolean, min_quantity numeric,
    row_values ingest.change_values
) LANGUAGE sql STABLE AS $$
    SELECT id, partition_id, sku, '', is_active, NULL::numeric, ingest.describe_product(r)
    FROM ingest.product_row r WHERE entity = 'product'
    UNION ALL
    SELECT id, partition_id, sku, price_type, is_active, min_quantity, ingest.describe_price(r)
    FROM ingest.price_row r WHERE entity = 'price'
    UNION ALL
    SELECT id, partition_id, sku, warehouse, is_active, NULL, ingest.describe_stock(r)
    FROM ingest.stock_row r WHERE entity = 'stock'
$$;

-- What the three views show, in the shape of changes.
CREATE FUNCTION ingest.list_shown()
RETURNS TABLE (entity text, kind text, source text, credential text, sku text, row_values ingest.change_values)
LANGUAGE sql STABLE AS $$
    SELECT entity, kind, source, credential, sku, jsonb_populate_record(NULL::ingest.change_values, '{"is_active": true}' || fields)
    FROM (
        SELECT 'product', 'catalog', source, credential, sku, to_jsonb(v) FROM ingest.products v
        UNION ALL
        SELECT 'price', 'commerce', source, credential, sku, to_jsonb(v) FROM ingest.prices v
        UNION ALL
        SELECT 'stock', 'commerce', source, credential, sku, to_jsonb(v) FROM ingest.stock v
    ) AS shown (entity, kind, source, credential, sku, fields)
$$;

-- The rows that a transaction added to one table and partition.
CREATE FUNCTION ingest.list_new_rows(work ingest.change_work)
RETURNS TABLE (id bigint, sku text, part text, min_quantity numeric) LANGUAGE sql STABLE AS $$
    SELECT r.id, r.sku, r.part, r.min_quantity
    FROM unnest(work.new_ids) AS span
    CROSS JOIN LATERAL (
        SELECT * FROM ingest.list_rows(work.entity) WHERE id >= lower(span) AND id < upper(span) OFFSET 0
    ) AS r
    WHERE r.partition_id = work.partition_id
$$;


CREATE FUNCTION ingest.note_added_rows() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO ingest.change_work AS work (entity, partition_id, new_ids)
    SELECT TG_ARGV[0], partition_id, multirange(int8range(min(id), max(id), '[]')) FROM new_rows GROUP BY partition_id
    ON CONFLICT (transaction_id, entity, partition_id) DO UPDATE SET new_ids = work.new_ids + excluded.new_ids;
    RETURN NULL;
END
$$;

-- EXECUTE plans it for the number of rows at hand. A plan kept from one row would join a million in a nested loop.
CREATE FUNCTION ingest.note_changed_rows() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF EXISTS (TABLE new_rows) THEN
        EXECUTE format($sql$
            WITH drafted AS (
                INSERT INTO ingest.change_draft (entity, partition_id, id, sku, part, old_values)
                SELECT %1$L, was.partition_id, was.id, was.sku, %2$s, ingest.describe_%1$s(was)
                FROM old_rows was JOIN new_rows stored USING (id)
                WHERE ingest.describe_%1$s(was) IS DISTINCT FROM ingest.describe_%1$s(stored)
                ON CONFLICT DO NOTHING
                RETURNING partition_id
            )
            INSERT INTO ingest.change_work (entity, partition_id)
            SELECT DISTINCT %1$L, partition_id FROM drafted
            ON CONFLICT DO NOTHING
        $sql$, TG_ARGV[0], TG_ARGV[1]);
    END IF;
    RETURN NULL;
END
$$;

-- A product that retires or returns hides or shows its prices and stock, which belong to another partition.
CREATE FUNCTION ingest.draft_dependants(catalog ingest.partition) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    WITH drafted AS (
        INSERT INTO ingest.change_draft (entity, partition_id, id, sku, part, old_values)
        SELECT dependant.entity, commerce.partition_id, r.id, r.sku, r.part, r.row_values
        FROM ingest.change_draft d
        JOIN ingest.partition commerce
            ON (commerce.source, commerce.kind, commerce.credential) = (catalog.source, 'commerce', catalog.credential)
        CROSS JOIN (VALUES ('price'), ('stock')) AS dependant (entity)
        CROSS JOIN LATERAL (
            SELECT * FROM ingest.list_rows(dependant.entity) WHERE (partition_id, sku) = (commerce.partition_id, d.sku) OFFSET 0
        ) AS r
        WHERE (d.transaction_id, d.entity, d.partition_id) = (pg_current_xact_id(), 'product', catalog.partition_id)
          AND coalesce((d.old_values).is_active, true) <> (SELECT is_active FROM ingest.product_row WHERE id = d.id)
          AND r.is_active
        ON CONFLICT DO NOTHING
        RETURNING entity, partition_id
    )
    INSERT INTO ingest.change_work (entity, partition_id) SELECT DISTINCT * FROM drafted ON CONFLICT DO NOTHING;
END
$$;

-- A new quantity break may take the place of an older one in `prices`.
CREATE FUNCTION ingest.draft_older_tiers(work ingest.change_work) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO ingest.change_draft (entity, partition_id, id, sku, part, old_values)
    SELECT 'price', work.partition_id, older.id, older.sku, older.part, older.row_values
    FROM (SELECT DISTINCT sku, part FROM ingest.list_new_rows(work)) AS added
    CROSS JOIN LATERAL (
        SELECT * FROM ingest.list_rows('price')
        WHERE (partition_id, sku, part) = (work.partition_id, added.sku, added.part) OFFSET 0
    ) AS older
    WHERE older.is_active AND NOT older.id <@ work.new_ids
    ON CONFLICT DO NOTHING;
END
$$;

-- A change_load can no longer read the first values of these rows from the rows themselves.
CREATE FUNCTION ingest.copy_first_values(work ingest.change_work) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO ingest.change_entry
    SELECT d.id + l.shift, l.changed_at, d.partition_id, d.entity, 'added', l.source, l.credential, d.sku, d.old_values
    FROM ingest.change_draft d
    CROSS JOIN LATERAL (
        SELECT * FROM ingest.change_load
        WHERE (partition_id, entity) = (d.partition_id, d.entity) AND upper(row_ids) > d.id
        ORDER BY upper(row_ids) LIMIT 1
    ) AS l
    WHERE (d.transaction_id, d.entity, d.partition_id) = (work.transaction_id, work.entity, work.partition_id)
      AND d.id <@ l.row_ids
    ON CONFLICT DO NOTHING;
END
$$;

-- For each key with a draft, compare what its view showed before this transaction with what it shows now.
-- `catalog_id` is the partition whose retired products hide these rows. Returns the last change_id given out.
CREATE FUNCTION ingest.publish_drafts(work ingest.change_work, owner ingest.partition, catalog_id integer, last_id bigint)
RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    published bigint;
BEGIN
    WITH compared AS MATERIALIZED (
        SELECT key.sku, key.part,
               CASE WHEN product.was_active IS NOT FALSE THEN shown.old_values END AS was,
               CASE WHEN product.is_active IS NOT FALSE THEN shown.new_values END AS stored
        FROM (
            SELECT DISTINCT sku, part FROM ingest.change_draft
            WHERE (transaction_id, entity, partition_id) = (work.transaction_id, work.entity, work.partition_id)
        ) AS key
        LEFT JOIN LATERAL (
            SELECT p.is_active, CASE WHEN d.id IS NULL THEN p.is_active ELSE (d.old_values).is_active END AS was_active
            FROM ingest.product_row p
            LEFT JOIN ingest.change_draft d
                ON (d.transaction_id, d.entity, d.partition_id, d.sku) = (work.transaction_id, 'product', catalog_id, key.sku)
            WHERE (p.partition_id, p.sku) = (catalog_id, key.sku) OFFSET 0
        ) AS product ON true
        CROSS JOIN LATERAL (
            -- Of several quantity breaks, `prices` shows the smallest. `products` shows retired rows too.
            SELECT (array_agg(old_values) FILTER (WHERE (old_values).is_active OR work.entity = 'product'))[1] AS old_values,
                   (array_agg(row_values) FILTER (WHERE is_active OR work.entity = 'product'))[1] AS new_values
            FROM (
                SELECT r.is_active, r.row_values, CASE WHEN NOT r.id <@ work.new_ids THEN coalesce((
                    SELECT old_values FROM ingest.change_draft
                    WHERE (transaction_id, entity, partition_id, sku, part, id)
                        = (work.transaction_id, work.entity, work.partition_id, key.sku, key.part, r.id)
                ), r.row_values) END AS old_values
                FROM ingest.list_rows(work.entity) AS r
                WHERE (r.partition_id, r.sku, r.part) = (work.partition_id, key.sku, key.part)
                ORDER BY r.min_quantity NULLS FIRST OFFSET 0
            ) AS tier
        ) AS shown
    )
    INSERT INTO ingest.change_entry
    SELECT last_id + row_number() OVER (ORDER BY sku COLLATE "C", part COLLATE "C"), now(), work.partition_id, work.entity,
           CASE WHEN (stored).is_active IS NOT TRUE THEN 'removed' WHEN (was).is_active THEN 'changed' ELSE 'added' END,
           owner.source, owner.credential, sku, coalesce(stored, ingest.describe_removal(was))
    FROM compared
    WHERE was IS DISTINCT FROM stored;
    GET DIAGNOSTICS published = ROW_COUNT;
    RETURN last_id + published;
END
$$;

-- The new rows that their view shows, without those that publish_drafts() has dealt with.
CREATE FUNCTION ingest.find_shown_ids(work ingest.change_work, catalog_id integer) RETURNS int8multirange
LANGUAGE plpgsql AS $$
BEGIN
    RETURN work.new_ids - (
        SELECT coalesce(range_agg(int8range(r.id, r.id + 1)), '{}')
        FROM ingest.list_new_rows(work) AS r
        WHERE r.min_quantity IS NOT NULL AND EXISTS (
                SELECT FROM ingest.price_row
                WHERE (partition_id, sku, price_type) = (work.partition_id, r.sku, r.part)
                  AND is_active AND coalesce(min_quantity, -1) < r.min_quantity OFFSET 0
            )
           OR EXISTS (
                SELECT FROM ingest.product_row WHERE (partition_id, sku) = (catalog_id, r.sku) AND NOT is_active OFFSET 0
            )
           OR EXISTS (
                SELECT FROM ingest.change_draft
                WHERE (transaction_id, entity, partition_id, sku, part)
                    = (work.transaction_id, work.entity, work.partition_id, r.sku, r.part) OFFSET 0
            )
    );
END
$$;

CREATE FUNCTION ingest.publish_work(work ingest.change_work, last_id bigint) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    owner ingest.partition := (SELECT p FROM ingest.partition p WHERE partition_id = work.partition_id);
    catalog_id integer := (
        SELECT partition_id FROM ingest.partition
        WHERE (source, kind, credential) = (owner.source, 'catalog', owner.credential) AND work.entity <> 'product'
    );
    has_tiers boolean := work.entity = 'price'
        AND EXISTS (SELECT FROM ingest.price_row WHERE partition_id = work.partition_id AND min_quantity IS NOT NULL);
    has_drafts boolean;
    shown_ids int8multirange := work.new_ids;
BEGIN
    IF has_tiers AND NOT isempty(work.new_ids) THEN
        PERFORM ingest.draft_older_tiers(work);
    END IF;
    has_drafts := EXISTS (
        SELECT FROM ingest.change_draft
        WHERE (transaction_id, entity, partition_id) = (work.transaction_id, work.entity, work.partition_id)
    );
    IF has_drafts THEN
        UPDATE ingest.change_draft SET old_values = NULL
        WHERE (transaction_id, entity, partition_id) = (work.transaction_id, work.entity, work.partition_id)
          AND id <@ work.new_ids;
        IF work.entity = 'product' THEN
            PERFORM ingest.draft_dependants(owner);
        END IF;
        PERFORM ingest.copy_first_values(work);
        last_id := ingest.publish_drafts(work, owner, catalog_id, last_id);
    END IF;
    IF isempty(work.new_ids) THEN
        RETURN last_id;
    END IF;
    -- A plain first load is none of these, so its rows are not even read.
    IF has_drafts OR has_tiers OR EXISTS (SELECT FROM ingest.product_row WHERE partition_id = catalog_id AND NOT is_active) THEN
        shown_ids := ingest.find_shown_ids(work, catalog_id);
    END IF;
    IF isempty(shown_ids) THEN
        RETURN last_id;
    END IF;
    INSERT INTO ingest.change_load
    VALUES (last_id + 1 - lower(shown_ids), now(), work.partition_id, work.entity, owner.source, owner.credential, shown_ids);
    RETURN last_id + upper(shown_ids) - lower(shown_ids);
END
$$;

-- Once it has the lock, it sees all that was published before, and nothing that was not.
-- Its plans are kept, and may have been made while the tables were empty, so they must not rest on statistics.
CREATE FUNCTION ingest.publish_changes() RETURNS trigger
LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
    work ingest.change_work;
    last_id bigint;
BEGIN
    IF NOT EXISTS (SELECT FROM ingest.change_work WHERE transaction_id = NEW.transaction_id) THEN
        RETURN NULL;
    END IF;
    SELECT last_change_id INTO STRICT last_id FROM ingest.change_head FOR UPDATE;
    -- Products come first, as they may make work for the other two.
    LOOP
        SELECT * INTO work FROM ingest.change_work WHERE transaction_id = NEW.transaction_id
        ORDER BY entity <> 'product', entity, partition_id LIMIT 1;
        EXIT WHEN NOT FOUND;
        last_id := ingest.publish_work(work, last_id);
        DELETE FROM ingest.change_work
        WHERE (transaction_id, entity, partition_id) = (work.transaction_id, work.entity, work.partition_id);
    END LOOP;
    DELETE FROM ingest.change_draft WHERE transaction_id = NEW.transaction_id;
    UPDATE ingest.change_head SET last_change_id = last_id;
    RETURN NULL;
END
$$;

CREATE CONSTRAINT TRIGGER publish_changes AFTER INSERT ON ingest.change_work
DEFERRABLE INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION ingest.publish_changes();

CREATE TRIGGER note_added_rows AFTER INSERT ON ingest.product_row REFERENCING NEW TABLE AS new_rows
FOR EACH STATEMENT EXECUTE FUNCTION ingest.note_added_rows('product');
CREATE TRIGGER note_changed_rows AFTER UPDATE ON ingest.product_row REFERENCING OLD TABLE AS old_rows NEW TABLE AS new_rows
FOR EACH STATEMENT EXECUTE FUNCTION ingest.note_changed_rows('product', '''''');

CREATE TRIGGER note_added_rows AFTER INSERT ON ingest.price_row REFERENCING NEW TABLE AS new_rows
FOR EACH STATEMENT EXECUTE FUNCTION ingest.note_added_rows('price');
CREATE TRIGGER note_changed_rows AFTER UPDATE ON ingest.price_row REFERENCING OLD TABLE AS old_rows NEW TABLE AS new_rows
FOR EACH STATEMENT EXECUTE FUNCTION ingest.note_changed_rows('price', 'was.price_type');

CREATE TRIGGER note_added_rows AFTER INSERT ON ingest.stock_row REFERENCING NEW TABLE AS new_rows
FOR EACH STATEMENT EXECUTE FUNCTION ingest.note_added_rows('stock');
CREATE TRIGGER note_changed_rows AFTER UPDATE ON ingest.stock_row REFERENCING OLD TABLE AS old_rows NEW TABLE AS new_rows
FOR EACH STATEMENT EXECUTE FUNCTION ingest.note_changed_rows('stock', 'was.warehouse');


-- The loads' numbers are sorted before any row is read, so a query with LIMIT reads only the rows that it returns.
CREATE VIEW ingest.changes AS
SELECT change_id, entity, action, source, credential, sku, changed_at, (new_values).*
FROM (
    SELECT change_id, entity, action, source, credential, sku, changed_at, new_values FROM ingest.change_entry
    UNION ALL
    (
        SELECT l.change_id, l.entity, 'added', l.source, l.credential, r.sku, l.changed_at, r.new_values
        FROM (
            SELECT id + shift AS change_id, id, partition_id, entity, source, credential, changed_at
            FROM ingest.change_load, unnest(row_ids) AS span, generate_series(lower(span), upper(span) - 1) AS id
            ORDER BY 1
        ) AS l
        CROSS JOIN LATERAL (
            SELECT partition_id, sku, ingest.describe_product(r) FROM ingest.product_row r WHERE l.entity = 'product' AND id = l.id
            UNION ALL
            SELECT partition_id, sku, ingest.describe_price(r) FROM ingest.price_row r WHERE l.entity = 'price' AND id = l.id
            UNION ALL
            SELECT partition_id, sku, ingest.describe_stock(r) FROM ingest.stock_row r WHERE l.entity = 'stock' AND id = l.id
            OFFSET 0
        ) AS r (partition_id, sku, new_values)
        WHERE r.partition_id = l.partition_id
          AND NOT EXISTS (SELECT FROM ingest.change_entry WHERE change_id = l.change_id OFFSET 0)
        ORDER BY 1
    )
    UNION ALL
    SELECT expired_change_id, NULL, 'expired', NULL, NULL, NULL, NULL, NULL FROM ingest.change_head WHERE expired_change_id > 0
) AS change
WHERE change_id > (SELECT expired_change_id FROM ingest.change_head) OR action = 'expired';

CREATE VIEW ingest.change_feed AS
SELECT last_change_id, expired_change_id, expired_change_id = 0 AND NOT has_older_rows AS is_whole FROM ingest.change_head;

COMMENT ON VIEW ingest.changes IS
    'One row per change to products, prices or stock. Read it with WHERE change_id > N ORDER BY change_id.';
COMMENT ON COLUMN ingest.changes.change_id IS 'It rises in the order of commits, and may skip numbers.';
COMMENT ON COLUMN ingest.changes.entity IS 'product, price or stock: which view changed.';
COMMENT ON COLUMN ingest.changes.action IS
    'added, changed or removed. One row with expired stands for all the changes that retention has deleted.';
COMMENT ON COLUMN ingest.changes.source IS 'The name that the source had at the time.';
COMMENT ON COLUMN ingest.changes.changed_at IS 'When the transaction that stored it began. Do not read the feed by it.';
COMMENT ON COLUMN ingest.changes.is_active IS
    'False for a product that retired, which products still shows; null if the row has left its view; otherwise true.';

COMMENT ON VIEW ingest.change_feed IS 'One row: how far the view changes reaches.';
COMMENT ON COLUMN ingest.change_feed.last_change_id IS 'products, prices and stock show every change up to this one.';
COMMENT ON COLUMN ingest.change_feed.expired_change_id IS 'Retention has deleted every change up to this one; 0 if none.';
COMMENT ON COLUMN ingest.change_feed.is_whole IS 'Whether replaying changes from 0 rebuilds products, prices and stock.';

-- The other columns keep the comments that they have in the three views.
DO $$
DECLARE
    described record;
BEGIN
    FOR described IN
        SELECT DISTINCT ON (attname) attname, col_description(known.attrelid, known.attnum) AS meaning
        FROM pg_attribute own
        JOIN pg_attribute known USING (attname)
        WHERE own.attrelid = 'ingest.changes'::regclass AND col_description(own.attrelid, own.attnum) IS NULL
          AND known.attrelid IN ('ingest.products'::regclass, 'ingest.prices'::regclass, 'ingest.stock'::regclass)
        ORDER BY attname, known.attrelid
    LOOP
        EXECUTE format('COMMENT ON COLUMN ingest.changes.%I IS %L', described.attname, described.meaning);
    END LOOP;
END
$$;
