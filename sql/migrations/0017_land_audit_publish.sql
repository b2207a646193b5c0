-- Pages land in a stage, are audited, and are published in sets. Publishing writes the feed, so its triggers go.

DROP FUNCTION ingest.publish_changes, ingest.note_added_rows, ingest.note_changed_rows CASCADE;
DROP FUNCTION ingest.publish_work, ingest.find_shown_ids, ingest.publish_drafts, ingest.copy_first_values,
    ingest.draft_older_tiers, ingest.draft_dependants, ingest.list_new_rows, ingest.list_rows;
DROP TABLE ingest.change_work, ingest.change_draft;

-- A row gets its id before it is inserted, so the trigger has to look at the rows.
DROP TRIGGER note_new_products ON ingest.product_row;
CREATE OR REPLACE FUNCTION ingest.note_new_products() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO ingest.match_backlog (first_id) SELECT min(id) FROM new_rows HAVING count(*) > 0;
    RETURN NULL;
END
$$;
CREATE TRIGGER note_new_products AFTER INSERT ON ingest.product_row REFERENCING NEW TABLE AS new_rows
FOR EACH STATEMENT EXECUTE FUNCTION ingest.note_new_products();


-- What has landed and is yet to be published: part of a page's rows of one entity, as an array for each column.
-- A null array stands for nulls.
CREATE TABLE ingest.landed_rows (
    partition_id integer NOT NULL REFERENCES ingest.partition ON DELETE CASCADE,
    page integer NOT NULL,
    -- Counts the sweep's listings from 0.
    listing integer NOT NULL,
    entity text NOT NULL,
    -- sent: rows. whole: SKUs whose records hold all their rows. removed: SKUs that the supplier says are gone.
    event text NOT NULL,
    last_wins boolean NOT NULL,
    is_a_share boolean NOT NULL,
    -- Of each row's record, in the sweep.
    place bigint[] NOT NULL,
    fingerprint bigint[],
    sku text[] NOT NULL, price_type text[], warehouse text[],
    name text[], brand text[], article text[], barcode text[], attributes jsonb[],
    amount numeric[], amount_text text[], currency text[], on_request boolean[], vat_included boolean[], vat_rate numeric[],
    min_quantity numeric[],
    quantity numeric[], quantity_text text[], warehouse_name text[],
    unit text[], pack_size numeric[], order_multiple numeric[],
    -- What cannot be published must not land. Only a plug-in could leave one of these null.
    CONSTRAINT no_required_field_is_null CHECK (event <> 'sent' OR CASE entity
        WHEN 'product' THEN attributes IS NOT NULL AND array_position(attributes, NULL) IS NULL
        WHEN 'price' THEN num_nulls(price_type, on_request) = 0 AND num_nonnulls(array_position(price_type, NULL), array_position(on_request, NULL)) = 0
        ELSE warehouse IS NOT NULL AND array_position(warehouse, NULL) IS NULL
    END)
);
CREATE INDEX landed_rows_by_partition ON ingest.landed_rows (partition_id);

-- The stored rows that an unfinished sweep has met. Those that it knew by their records' digests have their places.
ALTER TABLE ingest.sweep_batch RENAME TO seen_rows;
ALTER TABLE ingest.seen_rows RENAME seen_ids TO ids;
ALTER TABLE ingest.seen_rows
    DROP spared_ids, DROP listing_digest, ADD listing integer NOT NULL DEFAULT 0, ADD places bigint[], RESET (toast_tuple_target);
ALTER TABLE ingest.seen_rows RENAME CONSTRAINT sweep_batch_sweep_id_fkey TO seen_rows_sweep_id_fkey;
CREATE INDEX seen_rows_by_sweep ON ingest.seen_rows (sweep_id);

-- Digests of a page's records, by which those that a listing serves twice are counted.
DROP TABLE ingest.sweep_variant;
ALTER TABLE ingest.sweep_page ADD record_keys bytea, ADD record_contents bytea;
ALTER TABLE ingest.sweep_page ALTER record_keys SET STORAGE EXTERNAL, ALTER record_contents SET STORAGE EXTERNAL;

-- All this is soon deleted, so compressing it does not pay.
DO $$
DECLARE
    staged record;
BEGIN
    FOR staged IN
        SELECT attrelid::regclass AS relation, attname FROM pg_attribute
        WHERE attrelid IN ('ingest.landed_rows'::regclass, 'ingest.seen_rows'::regclass) AND attndims > 0 AND NOT attisdropped
    LOOP
        EXECUTE format('ALTER TABLE %s ALTER %I SET STORAGE EXTERNAL', staged.relation, staged.attname);
    END LOOP;
END
$$;

-- An entry now names a row by its fingerprint alone. No older one could be used, as a release reads each record once.
DELETE FROM ingest.known_records;

-- A change that waits for the end of its sweep, or that the audit has held.
CREATE TABLE ingest.staged_change (
    partition_id integer NOT NULL REFERENCES ingest.partition ON DELETE CASCADE,
    is_held boolean NOT NULL,
    entity text NOT NULL,
    sku text NOT NULL,
    -- The price type or the warehouse.
    part text NOT NULL,
    min_quantity numeric,
    -- sent; withdrawn, by a whole record; removed, by the supplier's word; absent; or replaced, by another tier.
    cause text NOT NULL,
    fingerprint bigint,
    new_values ingest.change_values NOT NULL,
    -- The rest are for people, and only a held change has them. It has no reason if it is held with its file.
    old_values ingest.change_values,
    reason text,
    field text
);
CREATE UNIQUE INDEX staged_change_key
    ON ingest.staged_change (partition_id, sku text_pattern_ops, entity, part text_pattern_ops, min_quantity, is_held) NULLS NOT DISTINCT;

CREATE SEQUENCE ingest.hold_number;

CREATE TABLE ingest.hold (
    partition_id integer PRIMARY KEY REFERENCES ingest.partition ON DELETE CASCADE,
    -- The last sweep whose changes were audited.
    sweep_id bigint NOT NULL,
    since timestamptz NOT NULL DEFAULT now(),
    -- It rises whenever the hold grows, so that an approval can say what it has seen.
    number bigint NOT NULL,
    -- The number that it had when it last grew enough for an alert, and the rows that have joined it since.
    alert_number bigint NOT NULL,
    unalerted_rows bigint NOT NULL DEFAULT 0,
    rows bigint NOT NULL,
    -- A list of Finding, which ingestion_assets/sweeps/summary.py describes.
    findings jsonb NOT NULL
);

ALTER TABLE ingest.sweep
    ADD held bigint NOT NULL DEFAULT 0,
    ADD verdict text CHECK (verdict IN ('held', 'approved', 'rejected', 'undone')),
    -- Whether the CSV that it read ended its last line.
    ADD ends_line boolean;


-- The rows of one of the three tables, all in one shape. A SKU and a part are the key of a row in its view.
-- Callers look rows up by one index, behind OFFSET 0, so that no estimate can make them scan a partition.
CREATE FUNCTION ingest.list_rows(entity text) RETURNS TABLE (
    id bigint, partition_id integer, sku text, part text, min_quantity numeric, is_active boolean, fingerprint bigint,
    sweep_id bigint, changed_at timestamptz, last_confirmed_at timestamptz, missed_sweeps integer,
    row_values ingest.change_values
) LANGUAGE sql STABLE AS $$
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

-- The earlier states of one row, in the same shape. A state has no key of its own, so it takes that of `present`.
CREATE FUNCTION ingest.list_versions(entity text, row_id bigint, present ingest.change_values)
RETURNS TABLE (valid_from timestamptz, valid_to timestamptz, row_values ingest.change_values) LANGUAGE sql STABLE AS $$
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

-- list_rows(), with the values at which a sweep found each row. They are null if it added the row.
CREATE FUNCTION ingest.list_rows_in_sweep(entity text, sweep bigint) RETURNS TABLE (
    id bigint, partition_id integer, sku text, part text, is_active boolean, is_touched boolean, changed_at timestamptz,
    first_values ingest.change_values
) LANGUAGE sql STABLE AS $$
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

-- What a row becomes when its supplier no longer gives it: closed, or 0 in a stock list that is complete by contract.
CREATE FUNCTION ingest.withdraw(entity text, was ingest.change_values, complete_stock text[]) RETURNS ingest.change_values
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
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

-- Whether the product of a price or stock row has retired, which hides that row.
CREATE FUNCTION ingest.is_retired(commerce_id integer, product_sku text) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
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

-- The words of a name, without case, digits or punctuation. The letters are spelt out, so no locale is needed.
CREATE FUNCTION ingest.list_words(text) RETURNS text[] LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE AS $$
    SELECT array_remove(regexp_split_to_array(
        translate(lower($1 COLLATE "C"), 'АБВГДЕЁЖЗИЙКЛМНОПРСТУФХЦЧШЩЪЫЬЭЮЯёІЇЄҐ', 'абвгдеежзийклмнопрстуфхцчшщъыьэюяеіїєґ'),
        '[^a-z\u00C0-\u1FFF]+'
    ), '')
$$;

-- One field of a row, as text.
CREATE FUNCTION ingest.format_field(row_values ingest.change_values, field text) RETURNS text
LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT CASE WHEN row_values.is_active THEN coalesce(to_jsonb(row_values) ->> field, to_jsonb(row_values) ->> (field || '_text')) END
$$;

-- The field that tells most about a change.
CREATE FUNCTION ingest.choose_field(entity text, was ingest.change_values, sent ingest.change_values) RETURNS text
LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT coalesce(
        (
            SELECT key FROM jsonb_each(to_jsonb(sent))
            WHERE was.is_active AND sent.is_active AND value <> to_jsonb(was) -> key
            ORDER BY key NOT IN ('name', 'amount', 'quantity'), key = 'attributes', key LIMIT 1
        ),
        CASE entity WHEN 'product' THEN 'name' WHEN 'price' THEN 'amount' ELSE 'quantity' END
    )
$$;


-- A feed that is restored from a backup has forgotten the numbers that it gave out later, but a reader may hold one.
-- So it goes on from the time in microseconds, which no earlier number can have reached, and notes what it skipped.
ALTER TABLE ingest.change_head ADD lost_change_ids int8multirange NOT NULL DEFAULT '{}';
-- Only this source's changes were asked for; null is all of them.
ALTER TABLE ingest.change_consumer ADD source text;

-- A dump that is restored has another identity. A copy of a running server's files, or a standby, has an empty table.
CREATE UNLOGGED TABLE ingest.change_identity (identity text NOT NULL);
CREATE FUNCTION ingest.identify_database() RETURNS text LANGUAGE sql STABLE AS $$
    SELECT concat_ws('/', system_identifier, d.oid, 'ingest.change_head'::regclass::oid)
    FROM pg_control_system(), pg_database d WHERE datname = current_database()
$$;
INSERT INTO ingest.change_identity SELECT ingest.identify_database();

-- Returns the last change's number. The lock lasts until the commit is visible, so no change ever appears below one
-- that a reader has seen. It holds up every source, so the server ends a session that freezes with it.
CREATE FUNCTION ingest.lock_feed() RETURNS bigint LANGUAGE plpgsql AS $$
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

CREATE OR REPLACE VIEW ingest.change_feed AS
SELECT last_change_id, expired_change_id, expired_change_id = 0 AND NOT has_older_rows AS is_whole, lost_change_ids
FROM ingest.change_head;
COMMENT ON COLUMN ingest.change_feed.lost_change_ids IS
    'Numbers that were skipped after a restore or a crash. A reader whose position is among them must start again.';


-- The rows that the guard was holding go on as held absences.
INSERT INTO ingest.staged_change (partition_id, is_held, entity, sku, part, min_quantity, cause, old_values, new_values, reason)
SELECT partition_id, true, entity, sku, part, min_quantity, 'absent', row_values,
       ingest.withdraw(entity, row_values, complete_stock), 'missing'
FROM (
    SELECT 'product', id FROM ingest.product_row WHERE is_held
    UNION ALL
    SELECT 'price', id FROM ingest.price_row WHERE is_held
    UNION ALL
    SELECT 'stock', id FROM ingest.stock_row WHERE is_held
) AS held (entity, id)
CROSS JOIN LATERAL (SELECT * FROM ingest.list_rows(entity) r WHERE r.id = held.id AND is_active OFFSET 0) AS r
JOIN ingest.partition USING (partition_id);

INSERT INTO ingest.hold (partition_id, sweep_id, since, number, alert_number, rows, findings)
SELECT partition_id, last.sweep_id, last.finished_at, 0, 0, sum(rows), jsonb_agg(jsonb_build_object(
    'sort', 'absence', 'noun', noun, 'rows', rows, 'reasons', jsonb_build_object('missing', rows), 'examples', examples,
    'of', (SELECT count(*) FROM ingest.list_rows(entity) r WHERE r.partition_id = held.partition_id AND is_active)
))
FROM (
    SELECT partition_id, entity, CASE entity WHEN 'stock' THEN 'stock rows' ELSE entity || 's' END AS noun,
           count(*) AS rows, (array_agg(sku ORDER BY sku))[:3] AS examples
    FROM ingest.staged_change GROUP BY partition_id, entity
) AS held
CROSS JOIN LATERAL (
    SELECT sweep_id, finished_at FROM ingest.sweep w
    WHERE w.partition_id = held.partition_id AND state = 'complete' ORDER BY sweep_id DESC LIMIT 1
) AS last
GROUP BY partition_id, last.sweep_id, last.finished_at;

UPDATE ingest.sweep SET held = hold.rows, verdict = 'held' FROM ingest.hold WHERE hold.sweep_id = sweep.sweep_id;

-- A file that lacked a row used to be read a second time, which closed the row. It still gets that reading.
UPDATE ingest.sweep SET watermark = NULL
WHERE sweep_id IN (
    SELECT max(sweep_id) FROM ingest.sweep JOIN ingest.swept_file USING (partition_id)
    WHERE state = 'complete' AND EXISTS (
        SELECT FROM unnest(ARRAY['product', 'price', 'stock']) AS entity, ingest.list_rows(entity) r
        WHERE r.partition_id = swept_file.partition_id AND is_active AND missed_sweeps > 0
    )
    GROUP BY partition_id
);

ALTER TABLE ingest.product_row DROP is_held;
ALTER TABLE ingest.price_row DROP is_held;
ALTER TABLE ingest.stock_row DROP is_held;

ALTER TABLE ingest.problem ADD other_job jsonb;

-- A hold is now its source's problem. People who were told of one are not told again.
UPDATE ingest.monitor
SET alerts = jsonb_set(alerts, '{incidents}', (
    SELECT coalesce(jsonb_object_agg(CASE WHEN key ^@ 'held ' THEN split_part(key, '/', 1) ELSE key END, value), '{}')
    FROM jsonb_each(alerts -> 'incidents')
))
WHERE alerts -> 'incidents' IS NOT NULL;
DELETE FROM ingest.problem
WHERE kind = 'held' AND subject NOT IN (
    SELECT DISTINCT ON (split_part(subject, '/', 1)) subject FROM ingest.problem
    WHERE kind = 'held' ORDER BY split_part(subject, '/', 1), ending IS NOT NULL, since
);
UPDATE ingest.problem SET subject = split_part(subject, '/', 1) WHERE kind = 'held';

UPDATE ingest.problem
SET ending = jsonb_build_object(
    'text', 'Those prices were published before the upgrade. If they are wrong, `ingest undo` takes them back.',
    'is_recovery', false, 'at', now()
)
WHERE kind = 'prices' AND ending IS NULL;
DELETE FROM ingest.failure WHERE subject ^@ 'prices of ';


CREATE OR REPLACE VIEW ingest.sweeps AS
SELECT w.sweep_id, s.source, s.credential, s.kind, live.state,
       w.is_full, w.run_id, w.stale_threshold_seconds, w.started_at, w.updated_at, w.finished_at, w.not_before,
       w.message, w.restart_reason, w.resumes, w.resumed_from, w.pages, w.records, w.expected_records,
       w.added, w.changed, w.retired, w.quarantined, w.duplicates, w.total_change, w.watermark,
       CASE live.state WHEN 'running' THEN w.waiting_for WHEN 'paused' THEN w.message END AS waiting_for,
       live.records_per_second,
       CASE WHEN live.state = 'running' AND w.expected_records > w.records
            THEN (w.expected_records - w.records) / live.records_per_second END AS eta_seconds,
       w.shortfall, w.caveat, w.missing, w.active_seconds, w.counts, w.skipped_parents, w.held, w.verdict
FROM ingest.sweep w
JOIN ingest.partition s USING (partition_id)
CROSS JOIN LATERAL (
    -- A run that was killed had no chance to say so.
    SELECT CASE WHEN w.state = 'running' AND w.partition_id NOT IN (SELECT partition_id FROM ingest.partition_locks())
                THEN 'interrupted' ELSE w.state END AS state,
           nullif(w.records - w.records_before_run, 0)
               / greatest(extract(epoch FROM w.updated_at - w.run_started_at)::float8, 0.001) AS records_per_second
) AS live;

COMMENT ON COLUMN ingest.sweeps.held IS 'Changes that were held when it ended.';
COMMENT ON COLUMN ingest.sweeps.verdict IS 'held, and then perhaps approved or rejected; or undone. Null if it was simply published.';
COMMENT ON COLUMN ingest.sweeps.counts IS
    'added, changed and retired, apart for each of product, price and stock. An unchanged file has confirmed instead.';

CREATE VIEW ingest.held_changes AS
SELECT s.source, s.credential, s.kind, c.entity, c.sku,
       coalesce((
           SELECT p.name FROM ingest.product_row p
           WHERE p.sku = c.sku AND p.partition_id = (
               SELECT partition_id FROM ingest.partition WHERE (source, kind, credential) = (s.source, 'catalog', s.credential)
           )
       ), (c.new_values).name) AS name,
       (c.new_values).price_type, c.min_quantity, (c.new_values).warehouse,
       coalesce(c.reason, 'held with its file') AS reason, shown.field,
       ingest.format_field(c.old_values, shown.field) AS old_value,
       CASE WHEN c.cause <> 'absent' THEN ingest.format_field(c.new_values, shown.field) END AS new_value,
       h.sweep_id, h.since AS held_since
FROM ingest.staged_change c
JOIN ingest.hold h USING (partition_id)
JOIN ingest.partition s USING (partition_id)
CROSS JOIN LATERAL (SELECT coalesce(c.field, ingest.choose_field(c.entity, c.old_values, c.new_values)) AS field) AS shown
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

-- A memo of three parts, as MessagePack's first byte tells, has no digests of facts. The next check makes it anew.
DELETE FROM ingest.marking_memo WHERE substring(states FROM 1 FOR 1) = '\x93';
