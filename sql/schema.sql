-- Today's tables and views, to be read in one place. `make schema` writes this from sql/migrations/.
-- The product never runs it. To change the schema, add a migration.

SET check_function_bodies = false;

CREATE SCHEMA ingest;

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
    SELECT CASE
        WHEN unit IN ('ШT', 'ШTУKA', 'ШTУK', 'PC', 'PCS', 'PCE', 'PIECE', 'EA') THEN 'piece'
        WHEN unit IN ('M', 'METP', 'MTR', 'METER', 'METRE') THEN 'metre'
        WHEN unit IN ('KГ', 'KИЛOГPAMM', 'KG') THEN 'kilogram'
        WHEN unit IN ('УП', 'УПAK', 'УПAKOBKA', 'PACK') THEN 'pack'
        ELSE unit
    END
    FROM ingest.normalize_key($1) AS unit
$_$;

CREATE FUNCTION ingest.partition_locks() RETURNS TABLE(partition_id integer, pid integer, run_id text)
    LANGUAGE sql ROWS 10
    AS $$
    SELECT l.objid::integer, l.pid, a.application_name
    FROM pg_locks l
    JOIN pg_stat_activity a USING (pid)
    WHERE l.locktype = 'advisory' AND l.granted AND l.classid = 1768843109 AND l.objsubid = 2
      AND l.database = (SELECT oid FROM pg_database WHERE datname = current_database())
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

CREATE TABLE ingest.brand_alias (
    alias text NOT NULL,
    brand text NOT NULL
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

CREATE TABLE ingest.swept_file (
    partition_id integer NOT NULL,
    name text NOT NULL,
    digest text NOT NULL,
    renewed_at timestamp with time zone NOT NULL,
    swept_at timestamp with time zone NOT NULL,
    skipped jsonb NOT NULL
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
    f.skipped
   FROM (ingest.swept_file f
     JOIN ingest.partition s USING (partition_id));

COMMENT ON VIEW ingest.files IS 'One row per partition of a file source: the file that its last completed sweep found.';

COMMENT ON COLUMN ingest.files.source IS 'The source''s name in the config.';

COMMENT ON COLUMN ingest.files.credential IS 'The credential''s name in the config.';

COMMENT ON COLUMN ingest.files.kind IS 'catalog or commerce.';

COMMENT ON COLUMN ingest.files.name IS 'Its path or address, with no login and no query.';

COMMENT ON COLUMN ingest.files.digest IS 'The SHA-256 of its bytes.';

COMMENT ON COLUMN ingest.files.renewed_at IS 'Its modification time or, if the server gives none, when a sweep first found this content.';

COMMENT ON COLUMN ingest.files.swept_at IS 'When that sweep ended.';

COMMENT ON COLUMN ingest.files.skipped_rows IS 'How many rows below a table''s header were no products.';

COMMENT ON COLUMN ingest.files.skipped IS 'Those rows by what they were: blank, heading or note, repeated header, total.';

CREATE TABLE ingest.incremental_sync_cursor (
    source text NOT NULL,
    scope text NOT NULL,
    sweep_id bigint NOT NULL,
    boundary jsonb NOT NULL,
    updated_at timestamp with time zone DEFAULT now() NOT NULL
);

COMMENT ON TABLE ingest.incremental_sync_cursor IS 'One row per unfinished sweep: the first page not yet saved.';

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
    CONSTRAINT marking_batch_check CHECK (((final_status IS NOT NULL) = (queue = 'final'::text))),
    CONSTRAINT marking_batch_check1 CHECK (((checked_at IS NULL) = (queue = 'new'::text))),
    CONSTRAINT marking_batch_queue_check CHECK ((queue = ANY (ARRAY['new'::text, 'repeat'::text, 'final'::text]))),
    CONSTRAINT marking_batch_size_check CHECK ((size > 0)),
    CONSTRAINT marking_batch_vanished_check CHECK ((vanished = ANY (ARRAY['held'::text, 'approved'::text])))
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
    product_group text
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
    new.product_name
   FROM ((ingest.marking_state new
     JOIN ingest.marking_state old ON (((old.code_id = new.code_id) AND (old.lifecycle_num = (new.lifecycle_num - 1)))))
     JOIN ingest.marking_code c ON ((c.code_id = new.code_id)))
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
    INCREMENT BY 1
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
    s.product_name,
    s.product_group
   FROM ((ingest.marking_state s
     JOIN ingest.marking_code c USING (code_id))
     LEFT JOIN ingest.marking_state later ON (((later.code_id = s.code_id) AND (later.lifecycle_num = (s.lifecycle_num + 1)))));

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

CREATE VIEW ingest.marking_codes AS
 SELECT c.cis,
        CASE
            WHEN ((b.lease_id IS NOT NULL) AND (b.available_at > now())) THEN 'PROCESSING'::text
            WHEN (b.error IS NOT NULL) THEN 'ERROR'::text
            WHEN (b.queue = 'new'::text) THEN 'NEW'::text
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
    s.product_name,
    s.product_group,
    b.error
   FROM ((ingest.marking_code c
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
            marking_state.product_group
           FROM ingest.marking_state
          WHERE (marking_state.code_id = c.code_id)
          ORDER BY marking_state.code_id, marking_state.lifecycle_num DESC
         LIMIT 1) s ON ((s.code_id = c.code_id)));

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

COMMENT ON COLUMN ingest.marking_codes.product_name IS 'The product''s name when the state began.';

COMMENT ON COLUMN ingest.marking_codes.product_group IS 'The product group, such as lp or milk.';

COMMENT ON COLUMN ingest.marking_codes.error IS 'Why the last check failed.';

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

CREATE TABLE ingest.marking_inbox (
    id bigint NOT NULL,
    code text,
    arrived_at timestamp with time zone DEFAULT now() NOT NULL
);

COMMENT ON TABLE ingest.marking_inbox IS 'Insert codes here, in any spelling. Each row is deleted once it is imported or refused.';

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

CREATE TABLE ingest.marking_refusal (
    digest bigint NOT NULL,
    file text NOT NULL,
    line bigint NOT NULL,
    text text NOT NULL,
    reason text NOT NULL,
    refused_at timestamp with time zone DEFAULT now() NOT NULL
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

CREATE TABLE ingest.monitor (
    is_only_row boolean DEFAULT true NOT NULL,
    ticked_at timestamp with time zone,
    alerts jsonb DEFAULT jsonb_build_object() NOT NULL,
    codes_retried_at timestamp with time zone,
    CONSTRAINT monitor_is_only_row_check CHECK (is_only_row)
);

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
    is_held boolean DEFAULT false NOT NULL,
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
    order_multiple numeric
)
WITH (fillfactor='90');

CREATE TABLE ingest.product_row (
    id bigint DEFAULT nextval('ingest.row_id'::regclass) NOT NULL,
    fingerprint bigint,
    sweep_id bigint,
    changed_at timestamp with time zone DEFAULT now() NOT NULL,
    last_confirmed_at timestamp with time zone,
    partition_id integer NOT NULL,
    missed_sweeps integer DEFAULT 0 NOT NULL,
    is_held boolean DEFAULT false NOT NULL,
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

CREATE TABLE ingest.stock_row (
    id bigint DEFAULT nextval('ingest.row_id'::regclass) NOT NULL,
    fingerprint bigint,
    sweep_id bigint,
    changed_at timestamp with time zone DEFAULT now() NOT NULL,
    last_confirmed_at timestamp with time zone,
    partition_id integer NOT NULL,
    missed_sweeps integer DEFAULT 0 NOT NULL,
    is_held boolean DEFAULT false NOT NULL,
    is_active boolean DEFAULT true NOT NULL,
    sku text NOT NULL,
    warehouse text NOT NULL,
    quantity numeric,
    quantity_text text,
    unit text,
    warehouse_name text
)
WITH (fillfactor='80');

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
   FROM ((ingest.stock_row r(id, fingerprint, sweep_id, changed_at, last_confirmed_at, scope_id, missed_sweeps, is_held, is_active, sku, warehouse, quantity, quantity_text, unit, warehouse_name)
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

CREATE VIEW ingest.offers AS
 WITH keyed AS MATERIALIZED (
         SELECT s.source,
            s.credential,
            p.partition_id,
            p.sku,
            p.name,
            p.brand,
            p.article,
            p.barcode,
            p.unit,
            p.pack_size,
            ((COALESCE(a.brand, b.brand_key) || ':'::text) || ingest.normalize_key(p.article)) AS article_key,
                CASE
                    WHEN ((p.barcode ~ '^[0-9]{8,14}$'::text) AND (ltrim(p.barcode, "left"(p.barcode, 1)) <> ''::text)) THEN lpad(p.barcode, 14, '0'::text)
                    ELSE NULL::text
                END AS gtin
           FROM (((ingest.product_row p
             JOIN ingest.partition s USING (partition_id))
             LEFT JOIN ( SELECT product_row.brand,
                    ingest.normalize_key(product_row.brand) AS brand_key
                   FROM ingest.product_row
                  GROUP BY product_row.brand) b USING (brand))
             LEFT JOIN ingest.brand_alias a ON ((a.alias = b.brand_key)))
          WHERE p.is_active
        ), trusted AS (
         SELECT keyed.source,
            keyed.credential,
            keyed.partition_id,
            keyed.sku,
            keyed.name,
            keyed.brand,
            keyed.article,
            keyed.barcode,
            keyed.unit,
            keyed.pack_size,
            keyed.article_key,
            keyed.gtin,
                CASE
                    WHEN (count(*) OVER (PARTITION BY keyed.partition_id, keyed.gtin) = 1) THEN keyed.gtin
                    ELSE NULL::text
                END AS barcode_key
           FROM keyed
        ), by_barcode AS (
         SELECT trusted.source,
            trusted.credential,
            trusted.partition_id,
            trusted.sku,
            trusted.name,
            trusted.brand,
            trusted.article,
            trusted.barcode,
            trusted.unit,
            trusted.pack_size,
            trusted.article_key,
            trusted.gtin,
            trusted.barcode_key,
                CASE
                    WHEN (trusted.barcode_key IS NULL) THEN trusted.article_key
                    ELSE COALESCE(min(trusted.article_key) OVER (PARTITION BY trusted.barcode_key), trusted.barcode_key)
                END AS linked_key
           FROM trusted
        ), matched AS (
         SELECT by_barcode.source,
            by_barcode.credential,
            by_barcode.partition_id,
            by_barcode.sku,
            by_barcode.name,
            by_barcode.brand,
            by_barcode.article,
            by_barcode.barcode,
            by_barcode.unit,
            by_barcode.pack_size,
            by_barcode.article_key,
            by_barcode.gtin,
            by_barcode.barcode_key,
            by_barcode.linked_key,
                CASE
                    WHEN (by_barcode.article_key IS NULL) THEN COALESCE(by_barcode.linked_key, ((by_barcode.source || '/'::text) || by_barcode.sku))
                    ELSE min(by_barcode.linked_key) OVER (PARTITION BY by_barcode.article_key)
                END AS match_key
           FROM by_barcode
        ), ranked AS (
         SELECT prices.source,
            prices.credential,
            prices.sku,
            prices.price_type,
            prices.amount,
            prices.currency,
            prices.on_request,
            prices.amount_text,
            prices.vat_included,
            prices.unit,
            prices.changed_at,
            prices.confirmed_at,
            prices.min_quantity,
            prices.vat_rate,
            prices.pack_size,
            prices.order_multiple,
                CASE
                    WHEN (prices.price_type ~ '^(personal|partner)'::text) THEN 1
                    WHEN (prices.price_type ~ '^(recommended|minimum_retail|retail|tariff)'::text) THEN 3
                    ELSE 2
                END AS tier
           FROM ingest.prices
        ), payable AS (
         SELECT DISTINCT ON (price.source, price.credential, price.sku, price.vat_included) price.source,
            price.credential,
            price.sku,
            price.price_type,
            price.amount,
            price.currency,
            price.on_request,
            price.amount_text,
            price.vat_included,
            price.unit,
            price.changed_at,
            price.confirmed_at,
            price.min_quantity,
            price.vat_rate,
            price.pack_size,
            price.order_multiple,
            price.tier,
            price.best_tier
           FROM ( SELECT ranked.source,
                    ranked.credential,
                    ranked.sku,
                    ranked.price_type,
                    ranked.amount,
                    ranked.currency,
                    ranked.on_request,
                    ranked.amount_text,
                    ranked.vat_included,
                    ranked.unit,
                    ranked.changed_at,
                    ranked.confirmed_at,
                    ranked.min_quantity,
                    ranked.vat_rate,
                    ranked.pack_size,
                    ranked.order_multiple,
                    ranked.tier,
                    min(ranked.tier) OVER (PARTITION BY ranked.source, ranked.credential, ranked.sku) AS best_tier
                   FROM ranked) price
          WHERE ((price.tier < 3) OR (price.best_tier = 3))
          ORDER BY price.source, price.credential, price.sku, price.vat_included, (NULLIF(price.amount, (0)::numeric) IS NULL), price.tier, price.amount, price.price_type
        ), on_hand AS (
         SELECT stock.source,
            stock.credential,
            stock.sku,
            min(stock.unit) AS unit,
            min(stock.confirmed_at) AS confirmed_at,
                CASE
                    WHEN (NOT (min(stock.unit) IS DISTINCT FROM max(stock.unit))) THEN sum(stock.quantity)
                    ELSE NULL::numeric
                END AS quantity
           FROM ingest.stock
          GROUP BY stock.source, stock.credential, stock.sku
        ), offer AS (
         SELECT m.match_key,
            m.source,
            m.credential,
            m.sku,
            m.name,
            m.brand,
            m.article,
            m.barcode,
            p.price_type,
            p.amount,
            p.currency,
            p.vat_included,
            COALESCE(p.unit, m.unit) AS unit,
            p.on_request,
            COALESCE(p.pack_size, m.pack_size, (1)::numeric) AS pack_size,
            p.confirmed_at AS price_confirmed_at,
                CASE
                    WHEN ((h.sku IS NULL) AND (complete.source IS NOT NULL)) THEN (0)::numeric
                    ELSE h.quantity
                END AS quantity,
            COALESCE(h.unit, m.unit) AS stock_unit,
            COALESCE(h.confirmed_at, complete.confirmed_at) AS stock_confirmed_at,
            dense_rank() OVER (PARTITION BY m.match_key ORDER BY m.source) AS source_number
           FROM (((matched m
             LEFT JOIN payable p USING (source, credential, sku))
             LEFT JOIN on_hand h USING (source, credential, sku))
             LEFT JOIN ingest.partition complete ON ((((complete.source = m.source) AND (complete.credential = m.credential)) AND (complete.complete_stock IS NOT NULL) AND (p.sku IS NOT NULL))))
        ), units AS MATERIALIZED (
         SELECT offer_1.unit,
            ingest.normalize_unit(offer_1.unit) AS unit_key
           FROM offer offer_1
          GROUP BY offer_1.unit
        )
 SELECT offer.match_key,
    max(offer.source_number) OVER (PARTITION BY offer.match_key) AS suppliers,
    offer.source,
    offer.credential,
    offer.sku,
    offer.name,
    offer.brand,
    offer.article,
    offer.barcode,
    offer.price_type,
    offer.amount,
    offer.currency,
    offer.vat_included,
    offer.unit,
    offer.on_request,
        CASE
            WHEN ((offer.amount > (0)::numeric) AND (num_nulls(offer.currency, offer.vat_included, units.unit_key) = 0) AND (count(NULLIF(offer.amount, (0)::numeric)) OVER comparable > 1)) THEN (offer.amount = min(NULLIF(offer.amount, (0)::numeric)) OVER comparable)
            ELSE NULL::boolean
        END AS is_cheapest,
    offer.quantity,
    offer.stock_unit,
    offer.price_confirmed_at,
    offer.stock_confirmed_at,
    (EXTRACT(epoch FROM (now() - offer.price_confirmed_at)))::bigint AS price_age_seconds,
    (EXTRACT(epoch FROM (now() - offer.stock_confirmed_at)))::bigint AS stock_age_seconds
   FROM (offer
     LEFT JOIN units USING (unit))
  WINDOW comparable AS (PARTITION BY offer.match_key, offer.currency, offer.vat_included, units.unit_key, offer.pack_size);

COMMENT ON VIEW ingest.offers IS 'One row per active product and VAT basis, matched across suppliers, with its price and stock.';

COMMENT ON COLUMN ingest.offers.match_key IS 'The same in every offer of one maker''s article. It may change as catalogs do.';

COMMENT ON COLUMN ingest.offers.suppliers IS 'How many sources offer this article.';

COMMENT ON COLUMN ingest.offers.source IS 'The source''s name in the config.';

COMMENT ON COLUMN ingest.offers.credential IS 'The name of the account that was swept: the Dagster partition.';

COMMENT ON COLUMN ingest.offers.sku IS 'The supplier''s own key for the product, as text.';

COMMENT ON COLUMN ingest.offers.name IS 'The product''s name.';

COMMENT ON COLUMN ingest.offers.brand IS 'The maker or trade mark.';

COMMENT ON COLUMN ingest.offers.article IS 'The maker''s article number.';

COMMENT ON COLUMN ingest.offers.barcode IS 'The barcode, as text.';

COMMENT ON COLUMN ingest.offers.price_type IS 'Which of the supplier''s prices this is.';

COMMENT ON COLUMN ingest.offers.amount IS 'The exact price; null if the supplier gave no number.';

COMMENT ON COLUMN ingest.offers.currency IS 'The currency; null if unknown.';

COMMENT ON COLUMN ingest.offers.vat_included IS 'Whether the amount includes VAT; null if unknown.';

COMMENT ON COLUMN ingest.offers.unit IS 'The unit of measure, as the supplier spells it.';

COMMENT ON COLUMN ingest.offers.on_request IS 'True if the supplier quotes this price only on request.';

COMMENT ON COLUMN ingest.offers.is_cheapest IS 'Among the offers with the same currency, unit and VAT basis; null if there is no other.';

COMMENT ON COLUMN ingest.offers.quantity IS 'The known quantities of all warehouses, added up; null if none is known or their units differ.';

COMMENT ON COLUMN ingest.offers.stock_unit IS 'The unit of that quantity.';

COMMENT ON COLUMN ingest.offers.price_confirmed_at IS 'The supplier still gave this price at this time or later.';

COMMENT ON COLUMN ingest.offers.stock_confirmed_at IS 'The supplier still gave this stock at this time or later.';

COMMENT ON COLUMN ingest.offers.price_age_seconds IS 'The time since price_confirmed_at.';

COMMENT ON COLUMN ingest.offers.stock_age_seconds IS 'The time since stock_confirmed_at.';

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
    order_multiple numeric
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
    outdated text[] DEFAULT '{}'::text[] NOT NULL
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
    CONSTRAINT sweep_check CHECK (((finished_at IS NOT NULL) = (state = ANY (ARRAY['complete'::text, 'expired'::text, 'abandoned'::text])))),
    CONSTRAINT sweep_state_check CHECK ((state = ANY (ARRAY['running'::text, 'paused'::text, 'failed'::text, 'interrupted'::text, 'cancelled'::text, 'complete'::text, 'expired'::text, 'abandoned'::text])))
);

CREATE TABLE ingest.sweep_aside (
    sweep_id bigint NOT NULL,
    listing_digest bigint NOT NULL,
    number bigint NOT NULL,
    key_digest bigint NOT NULL,
    entry text NOT NULL
);

CREATE TABLE ingest.sweep_batch (
    sweep_id bigint NOT NULL,
    seen_ids bigint[] NOT NULL,
    spared_ids bigint[] NOT NULL,
    listing_digest bigint
)
WITH (toast_tuple_target='8160');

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
    content_digest bigint
);

ALTER TABLE ingest.sweep ALTER COLUMN sweep_id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME ingest.sweep_sweep_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE TABLE ingest.sweep_variant (
    sweep_id bigint NOT NULL,
    listing_digest bigint NOT NULL,
    fingerprint bigint NOT NULL,
    first_page integer NOT NULL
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
    w.skipped_parents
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

COMMENT ON COLUMN ingest.sweeps.counts IS 'added, changed and retired, apart for each of product, price and stock.';

COMMENT ON COLUMN ingest.sweeps.skipped_parents IS 'Parents of for_each that answered 404, and were taken for gone.';

CREATE TABLE ingest.token (
    account text NOT NULL,
    source text NOT NULL,
    credential text NOT NULL,
    value text,
    expires_at timestamp with time zone,
    attempted_at timestamp with time zone NOT NULL
);

COMMENT ON TABLE ingest.token IS 'Suppliers'' session tokens, in plain text. Grant it to nobody.';

ALTER TABLE ONLY ingest.brand_alias
    ADD CONSTRAINT brand_alias_pkey PRIMARY KEY (alias);

ALTER TABLE ONLY ingest.detail
    ADD CONSTRAINT detail_pkey PRIMARY KEY (partition_id, request_digest);

ALTER TABLE ONLY ingest.failure
    ADD CONSTRAINT failure_pkey PRIMARY KEY (subject, kind);

ALTER TABLE ONLY ingest.incremental_sync_cursor
    ADD CONSTRAINT incremental_sync_cursor_pkey PRIMARY KEY (source, scope);

ALTER TABLE ONLY ingest.incremental_sync_cursor
    ADD CONSTRAINT incremental_sync_cursor_sweep_id_key UNIQUE (sweep_id);

ALTER TABLE ONLY ingest.marking_batch
    ADD CONSTRAINT marking_batch_pkey PRIMARY KEY (batch_id);

ALTER TABLE ONLY ingest.marking_code
    ADD CONSTRAINT marking_code_cis_key UNIQUE (cis);

ALTER TABLE ONLY ingest.marking_code
    ADD CONSTRAINT marking_code_pkey PRIMARY KEY (code_id);

ALTER TABLE ONLY ingest.marking_inbox
    ADD CONSTRAINT marking_inbox_pkey PRIMARY KEY (id);

ALTER TABLE ONLY ingest.marking_memo
    ADD CONSTRAINT marking_memo_pkey PRIMARY KEY (batch_id);

ALTER TABLE ONLY ingest.marking_refusal
    ADD CONSTRAINT marking_refusal_pkey PRIMARY KEY (digest);

ALTER TABLE ONLY ingest.marking_speed
    ADD CONSTRAINT marking_speed_pkey PRIMARY KEY (run_id);

ALTER TABLE ONLY ingest.marking_state
    ADD CONSTRAINT marking_state_pkey PRIMARY KEY (code_id, lifecycle_num);

ALTER TABLE ONLY ingest.marking_tally
    ADD CONSTRAINT marking_tally_pkey PRIMARY KEY (id);

ALTER TABLE ONLY ingest.monitor
    ADD CONSTRAINT monitor_pkey PRIMARY KEY (is_only_row);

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

ALTER TABLE ONLY ingest.product_row
    ADD CONSTRAINT product_row_pkey PRIMARY KEY (id);

ALTER TABLE ONLY ingest.product_version
    ADD CONSTRAINT product_version_pkey PRIMARY KEY (id, valid_to);

ALTER TABLE ONLY ingest.quarantined_record
    ADD CONSTRAINT quarantined_record_pkey PRIMARY KEY (partition_id, digest);

ALTER TABLE ONLY ingest.request_budget
    ADD CONSTRAINT request_budget_pkey PRIMARY KEY (host);

ALTER TABLE ONLY ingest.schema_migration
    ADD CONSTRAINT schema_migration_pkey PRIMARY KEY (version);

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

ALTER TABLE ONLY ingest.sweep_variant
    ADD CONSTRAINT sweep_variant_pkey PRIMARY KEY (sweep_id, listing_digest, fingerprint);

ALTER TABLE ONLY ingest.swept_file
    ADD CONSTRAINT swept_file_pkey PRIMARY KEY (partition_id);

ALTER TABLE ONLY ingest.token
    ADD CONSTRAINT token_pkey PRIMARY KEY (account);

CREATE INDEX changes_by_time ON ingest.marking_state USING btree (valid_from) WHERE (lifecycle_num > 1);

CREATE INDEX codes_by_batch ON ingest.marking_code USING btree (batch_id);

CREATE INDEX held_prices ON ingest.price_row USING btree (partition_id) WHERE is_held;

CREATE INDEX held_products ON ingest.product_row USING btree (partition_id) WHERE is_held;

CREATE INDEX held_stock ON ingest.stock_row USING btree (partition_id) WHERE is_held;

CREATE INDEX new_batches ON ingest.marking_batch USING btree (due_at, batch_id) WHERE (queue = 'new'::text);

CREATE UNIQUE INDEX one_unfinished_sweep_per_partition ON ingest.sweep USING btree (partition_id) WHERE (finished_at IS NULL);

CREATE UNIQUE INDEX price_key ON ingest.price_row USING btree (partition_id, sku text_pattern_ops, price_type text_pattern_ops, min_quantity) NULLS NOT DISTINCT;

CREATE INDEX price_tiers ON ingest.price_row USING btree (id) WHERE (min_quantity IS NOT NULL);

CREATE INDEX price_versions_by_end ON ingest.price_version USING btree (valid_to);

CREATE UNIQUE INDEX product_key ON ingest.product_row USING btree (partition_id, sku text_pattern_ops);

CREATE INDEX quarantined_record_by_sku ON ingest.quarantined_record USING btree (partition_id, sku text_pattern_ops);

CREATE INDEX repeat_batches ON ingest.marking_batch USING btree (due_at, batch_id) WHERE (queue = 'repeat'::text);

CREATE INDEX retired_product_versions ON ingest.product_version USING btree (id) WHERE (NOT is_active);

CREATE INDEX retired_products ON ingest.product_row USING btree (partition_id, sku text_pattern_ops) WHERE (NOT is_active);

CREATE UNIQUE INDEX stock_key ON ingest.stock_row USING btree (partition_id, sku text_pattern_ops, warehouse text_pattern_ops);

CREATE INDEX sweep_aside_by_key ON ingest.sweep_aside USING btree (key_digest, sweep_id, listing_digest, number);

CREATE INDEX sweep_batch_by_listing ON ingest.sweep_batch USING btree (sweep_id, listing_digest);

CREATE INDEX sweep_by_partition ON ingest.sweep USING btree (partition_id, sweep_id);

CREATE INDEX sweep_lots_by_sweep ON ingest.sweep_lots USING btree (sweep_id);

CREATE INDEX sweep_page_by_keys ON ingest.sweep_page USING btree (sweep_id, keys_digest);

CREATE INDEX sweep_page_by_position ON ingest.sweep_page USING btree (sweep_id, position_digest);

CREATE INDEX tally_starts ON ingest.marking_tally USING btree (id) WHERE is_start;

CREATE TRIGGER tally AFTER INSERT OR DELETE OR UPDATE ON ingest.marking_batch FOR EACH ROW EXECUTE FUNCTION ingest.tally_marking_batch();

ALTER TABLE ONLY ingest.detail
    ADD CONSTRAINT detail_partition_id_fkey FOREIGN KEY (partition_id) REFERENCES ingest.partition(partition_id);

ALTER TABLE ONLY ingest.incremental_sync_cursor
    ADD CONSTRAINT incremental_sync_cursor_sweep_id_fkey FOREIGN KEY (sweep_id) REFERENCES ingest.sweep(sweep_id);

ALTER TABLE ONLY ingest.marking_memo
    ADD CONSTRAINT marking_memo_batch_id_fkey FOREIGN KEY (batch_id) REFERENCES ingest.marking_batch(batch_id) ON DELETE CASCADE;

ALTER TABLE ONLY ingest.quarantined_record
    ADD CONSTRAINT quarantined_record_partition_id_fkey FOREIGN KEY (partition_id) REFERENCES ingest.partition(partition_id);

ALTER TABLE ONLY ingest.sweep_aside
    ADD CONSTRAINT sweep_aside_sweep_id_fkey FOREIGN KEY (sweep_id) REFERENCES ingest.incremental_sync_cursor(sweep_id) ON DELETE CASCADE;

ALTER TABLE ONLY ingest.sweep_batch
    ADD CONSTRAINT sweep_batch_sweep_id_fkey FOREIGN KEY (sweep_id) REFERENCES ingest.sweep(sweep_id);

ALTER TABLE ONLY ingest.sweep_lots
    ADD CONSTRAINT sweep_lots_sweep_id_fkey FOREIGN KEY (sweep_id) REFERENCES ingest.incremental_sync_cursor(sweep_id) ON DELETE CASCADE;

ALTER TABLE ONLY ingest.sweep_page
    ADD CONSTRAINT sweep_page_sweep_id_fkey FOREIGN KEY (sweep_id) REFERENCES ingest.sweep(sweep_id);

ALTER TABLE ONLY ingest.sweep
    ADD CONSTRAINT sweep_partition_id_fkey FOREIGN KEY (partition_id) REFERENCES ingest.partition(partition_id);

ALTER TABLE ONLY ingest.sweep_variant
    ADD CONSTRAINT sweep_variant_sweep_id_fkey FOREIGN KEY (sweep_id) REFERENCES ingest.incremental_sync_cursor(sweep_id) ON DELETE CASCADE;

ALTER TABLE ONLY ingest.swept_file
    ADD CONSTRAINT swept_file_partition_id_fkey FOREIGN KEY (partition_id) REFERENCES ingest.partition(partition_id) ON DELETE CASCADE;
