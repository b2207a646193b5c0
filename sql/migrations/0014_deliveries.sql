-- Imports, what the registry says of the goods, verdicts on deliveries, warnings, and codes that are let go.

-- One value reserves the ids of a whole batch, so an importer knows its codes' ids without reading them back.
ALTER TABLE ingest.marking_code ALTER code_id SET INCREMENT BY 1000;

-- No flow reads the queue `untracked`. Its codes may or may not have been checked.
ALTER TABLE ingest.marking_batch
    DROP CONSTRAINT marking_batch_queue_check,
    DROP CONSTRAINT marking_batch_check1,
    ADD CONSTRAINT known_queue CHECK (queue IN ('new', 'repeat', 'final', 'untracked')),
    ADD CONSTRAINT only_new_is_unchecked CHECK ((checked_at IS NULL) = (queue = 'new') OR queue = 'untracked');

-- An import brought the code back, so untrack_after_days counts from here.
CREATE TABLE ingest.marking_resumption (
    code_id bigint PRIMARY KEY,
    resumed_at timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE ingest.marking_import (
    import_id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    -- Of a file's name and content, or of a reference. The same file again is the same import.
    digest bytea NOT NULL UNIQUE,
    kind text NOT NULL CHECK (kind IN ('file', 'upd', 'inbox', 'upgrade')),
    name text NOT NULL,
    imported_at timestamptz NOT NULL DEFAULT now(),
    document_number text,
    document_date date,
    seller_inn text,
    seller_name text,
    buyer_inn text,
    buyer_name text,
    verified_at timestamptz,
    verdict text,
    failures integer,
    unchecked integer,
    -- The rest is for a dropped UPD. Nobody has seen its verdict, so a bad one is a problem until it is dismissed.
    dropped_at timestamptz,
    verify_at timestamptz,
    verdict_changed_at timestamptz,
    run_id text
);
CREATE INDEX dropped_imports ON ingest.marking_import (verify_at) WHERE dropped_at IS NOT NULL;

-- An import's codes, thousands to a row. A row for each, with its index, would slow an import by half.
CREATE TABLE ingest.marking_import_part (
    import_id bigint NOT NULL REFERENCES ingest.marking_import ON DELETE CASCADE,
    digest bigint NOT NULL,
    first_code_id bigint NOT NULL,
    last_code_id bigint NOT NULL,
    -- False for codes that a verification found in the import's boxes.
    is_listed boolean NOT NULL,
    code_ids bigint[] NOT NULL,
    lines integer[] NOT NULL,
    PRIMARY KEY (import_id, is_listed, digest)
);
ALTER TABLE ingest.marking_import_part ALTER code_ids SET STORAGE EXTERNAL, ALTER lines SET STORAGE EXTERNAL;

CREATE TABLE ingest.marking_invoice_line (
    import_id bigint NOT NULL REFERENCES ingest.marking_import ON DELETE CASCADE,
    line integer NOT NULL,
    product_name text,
    quantity numeric,
    -- By OKEI, the classifier of units.
    unit_code text,
    marked_quantity numeric,
    -- Each code that the line names, with the box that the line puts it in, or null.
    codes jsonb NOT NULL,
    PRIMARY KEY (import_id, line)
);

WITH upgrade AS (
    INSERT INTO ingest.marking_import (digest, kind, name)
    SELECT '', 'upgrade', 'codes from before imports were remembered' WHERE EXISTS (SELECT FROM ingest.marking_code)
    RETURNING import_id
)
INSERT INTO ingest.marking_import_part (import_id, digest, first_code_id, last_code_id, is_listed, code_ids, lines)
SELECT import_id, stretch, min(code_id), max(code_id), true, array_agg(code_id ORDER BY code_id), '{}'
FROM upgrade, (SELECT code_id, code_id / 20000 AS stretch FROM ingest.marking_code) AS code
GROUP BY import_id, stretch;

ALTER TABLE ingest.marking_inbox ADD reference text;
COMMENT ON COLUMN ingest.marking_inbox.reference IS 'Your name for the delivery or the order. The codes with one reference are one import.';

ALTER TABLE ingest.marking_refusal ADD import_ids bigint[] NOT NULL DEFAULT '{}', ADD invoice_line integer;
CREATE INDEX refusals_by_import ON ingest.marking_refusal USING gin (import_ids);

-- What a GTIN's codes share. The id is a digest of the rest, so a renamed product is a new row.
CREATE TABLE ingest.marking_goods (
    goods_id bigint PRIMARY KEY,
    gtin text,
    product_name text,
    product_group text,
    package_type text
);

-- Earlier states keep the names in their own columns.
ALTER TABLE ingest.marking_state ADD goods_id bigint;

-- What the registry last said of a code, beside its state. A code has a row only if it expires, holds others,
-- or has been described anew since its state began.
CREATE TABLE ingest.marking_fact (
    code_id bigint PRIMARY KEY,
    goods_id bigint,
    expires_at timestamptz,
    contents text[] COLLATE "C"
);

-- So that the next check reads each item whole, and fills in its facts.
TRUNCATE ingest.marking_memo;

CREATE TABLE ingest.marking_verdict (
    import_id bigint NOT NULL REFERENCES ingest.marking_import ON DELETE CASCADE,
    position integer NOT NULL,
    line integer,
    cis text COLLATE "C",
    verdict text NOT NULL,
    product_name text,
    box text,
    status text,
    owner_inn text,
    expires_at timestamptz,
    PRIMARY KEY (import_id, position)
);

CREATE TABLE ingest.marking_warning (
    code_id bigint NOT NULL,
    raised_at timestamptz NOT NULL DEFAULT now(),
    -- When the digest that first counted it was made.
    digested_at timestamptz,
    rule text NOT NULL,
    detail text,
    gtin text,
    product_name text,
    PRIMARY KEY (code_id, rule)
);

-- The warnings, counted at the end of each pass, so that a review of problems does not read them.
CREATE TABLE ingest.marking_digest (
    rule text NOT NULL,
    gtin text,
    product_name text,
    codes bigint NOT NULL,
    new_codes bigint NOT NULL,
    first_raised_at timestamptz NOT NULL,
    digested_at timestamptz NOT NULL
);

CREATE OR REPLACE VIEW ingest.marking_codes AS
SELECT c.cis,
       CASE WHEN b.lease_id IS NOT NULL AND b.available_at > now() THEN 'PROCESSING'
            WHEN b.error IS NOT NULL THEN 'ERROR'
            WHEN b.checked_at IS NULL THEN 'NEW'
            ELSE 'PROCESSED' END AS record_status,
       s.status, s.status_ex, s.owner_inn, b.checked_at, s.valid_from AS changed_at,
       s.parent, s.withdraw_reason, s.mark_withdraw, s.blocked_by, s.owner_name,
       coalesce(g.product_name, s.product_name) AS product_name,
       coalesce(g.product_group, s.product_group) AS product_group,
       b.error,
       coalesce(g.gtin, CASE WHEN c.cis LIKE '01______________21_%' THEN substr(c.cis, 3, 14) END) AS gtin,
       g.package_type, f.expires_at, b.queue <> 'untracked' AS is_tracked
FROM ingest.marking_code c
JOIN ingest.marking_batch b USING (batch_id)
-- DISTINCT ON lets the planner drop this join from a query that reads none of its columns.
LEFT JOIN LATERAL (
    SELECT DISTINCT ON (code_id) * FROM ingest.marking_state WHERE code_id = c.code_id ORDER BY code_id, lifecycle_num DESC LIMIT 1
) AS s ON s.code_id = c.code_id
LEFT JOIN ingest.marking_fact f ON f.code_id = c.code_id
LEFT JOIN ingest.marking_goods g ON g.goods_id = CASE WHEN f.code_id IS NULL THEN s.goods_id ELSE f.goods_id END;

CREATE OR REPLACE VIEW ingest.marking_code_history AS
SELECT c.cis, s.lifecycle_num, later.code_id IS NULL AS is_current, s.status, s.status_ex, s.owner_inn,
       s.valid_from, later.valid_from AS valid_to,
       s.parent, s.withdraw_reason, s.mark_withdraw, s.blocked_by, s.owner_name,
       coalesce(g.product_name, s.product_name) AS product_name,
       coalesce(g.product_group, s.product_group) AS product_group
FROM ingest.marking_state s
JOIN ingest.marking_code c USING (code_id)
LEFT JOIN ingest.marking_state later ON (later.code_id, later.lifecycle_num) = (s.code_id, s.lifecycle_num + 1)
LEFT JOIN ingest.marking_goods g ON g.goods_id = s.goods_id;

CREATE OR REPLACE VIEW ingest.marking_changes AS
SELECT c.cis, old.status AS from_status, new.status AS to_status,
       old.owner_inn AS old_owner_inn, new.owner_inn AS new_owner_inn, new.valid_from AS changed_at,
       new.status_ex, new.withdraw_reason, coalesce(g.product_name, new.product_name) AS product_name
FROM ingest.marking_state new
JOIN ingest.marking_state old ON (old.code_id, old.lifecycle_num) = (new.code_id, new.lifecycle_num - 1)
JOIN ingest.marking_code c ON c.code_id = new.code_id
LEFT JOIN ingest.marking_goods g ON g.goods_id = new.goods_id
WHERE new.lifecycle_num > 1;

CREATE VIEW ingest.marking_contents AS
SELECT box.cis AS parent, held.cis
FROM ingest.marking_fact fact
JOIN ingest.marking_code box USING (code_id)
CROSS JOIN unnest(fact.contents) AS held (cis)
WHERE fact.contents IS NOT NULL;

CREATE VIEW ingest.marking_imports AS
SELECT import_id, name, kind, imported_at, document_number, document_date, seller_inn, seller_name, buyer_inn, buyer_name,
       verified_at, verdict
FROM ingest.marking_import;

CREATE VIEW ingest.marking_import_codes AS
SELECT member.import_id, member.cis, member.line, invoice_line.product_name, member.is_listed
FROM (
    SELECT part.import_id, code.cis, bool_or(part.is_listed) AS is_listed,
           coalesce(min(listed.line) FILTER (WHERE part.is_listed), min(listed.line)) AS line
    FROM ingest.marking_import_part part
    CROSS JOIN unnest(part.code_ids, part.lines) AS listed (code_id, line)
    JOIN ingest.marking_code code USING (code_id)
    GROUP BY part.import_id, code.cis
) AS member
LEFT JOIN ingest.marking_invoice_line invoice_line USING (import_id, line);

CREATE VIEW ingest.marking_verdicts AS
SELECT import_id, cis, verdict, line, product_name, box, status, owner_inn, expires_at FROM ingest.marking_verdict;

CREATE VIEW ingest.marking_warnings AS
SELECT code.cis, rule, detail, gtin, product_name, raised_at
FROM ingest.marking_warning
JOIN ingest.marking_code code USING (code_id);

COMMENT ON COLUMN ingest.marking_codes.product_name IS 'The product''s name, as the registry last gave it.';
COMMENT ON COLUMN ingest.marking_codes.gtin IS 'The product''s 14-digit barcode; null for a box that has none.';
COMMENT ON COLUMN ingest.marking_codes.package_type IS 'UNIT, GROUP, BUNDLE, SET, BOX or ATK; null until the registry says.';
COMMENT ON COLUMN ingest.marking_codes.expires_at IS 'When the goods expire; null if the registry gives no date.';
COMMENT ON COLUMN ingest.marking_codes.is_tracked IS 'False once it is untracked: its state stays as it was at checked_at.';

COMMENT ON VIEW ingest.marking_contents IS 'One row per code that the registry lists directly inside a package.';
COMMENT ON COLUMN ingest.marking_contents.parent IS 'The package''s code.';
COMMENT ON COLUMN ingest.marking_contents.cis IS 'A code inside it, which need not have been imported.';

COMMENT ON VIEW ingest.marking_imports IS 'One row per imported file or UPD, and per reference given to the inbox.';
COMMENT ON COLUMN ingest.marking_imports.import_id IS 'Its number, as `ingest codes untrack` and `undo` take it.';
COMMENT ON COLUMN ingest.marking_imports.name IS 'The file''s name, or the reference.';
COMMENT ON COLUMN ingest.marking_imports.kind IS 'file, upd, inbox, or upgrade for the codes from before imports were remembered.';
COMMENT ON COLUMN ingest.marking_imports.imported_at IS 'When it was first imported.';
COMMENT ON COLUMN ingest.marking_imports.document_number IS 'The UPD''s number.';
COMMENT ON COLUMN ingest.marking_imports.document_date IS 'The UPD''s date.';
COMMENT ON COLUMN ingest.marking_imports.seller_inn IS 'The taxpayer number of the UPD''s seller.';
COMMENT ON COLUMN ingest.marking_imports.seller_name IS 'The name of the UPD''s seller.';
COMMENT ON COLUMN ingest.marking_imports.buyer_inn IS 'The taxpayer number of the UPD''s buyer.';
COMMENT ON COLUMN ingest.marking_imports.buyer_name IS 'The name of the UPD''s buyer.';
COMMENT ON COLUMN ingest.marking_imports.verified_at IS 'When it was last verified; null if it never was.';
COMMENT ON COLUMN ingest.marking_imports.verdict IS 'ok, or what that verification found wrong.';

COMMENT ON VIEW ingest.marking_import_codes IS 'One row per code of an import, whether or not it was new then.';
COMMENT ON COLUMN ingest.marking_import_codes.import_id IS 'The import, in marking_imports.';
COMMENT ON COLUMN ingest.marking_import_codes.cis IS 'The identification code in canonical form.';
COMMENT ON COLUMN ingest.marking_import_codes.line IS 'The first line of the UPD''s table, or of the file, that has it; null if there is no file.';
COMMENT ON COLUMN ingest.marking_import_codes.product_name IS 'The product''s name on that line of a UPD.';
COMMENT ON COLUMN ingest.marking_import_codes.is_listed IS 'False if only its box is listed, and a verification found it inside.';

COMMENT ON VIEW ingest.marking_verdicts IS 'One row per code in the last verification of an import.';
COMMENT ON COLUMN ingest.marking_verdicts.import_id IS 'The import, in marking_imports.';
COMMENT ON COLUMN ingest.marking_verdicts.cis IS 'The code, or the text that is no code; null for a verdict on a whole line.';
COMMENT ON COLUMN ingest.marking_verdicts.verdict IS 'ok, or the reasons why not.';
COMMENT ON COLUMN ingest.marking_verdicts.line IS 'The line of the UPD''s table, or of the file.';
COMMENT ON COLUMN ingest.marking_verdicts.product_name IS 'As the UPD names it, or else as the registry does.';
COMMENT ON COLUMN ingest.marking_verdicts.box IS 'The package of this delivery that holds it.';
COMMENT ON COLUMN ingest.marking_verdicts.status IS 'The registry''s status then; null if it gave no answer.';
COMMENT ON COLUMN ingest.marking_verdicts.owner_inn IS 'The owner''s taxpayer number then.';
COMMENT ON COLUMN ingest.marking_verdicts.expires_at IS 'When the goods expire.';

COMMENT ON VIEW ingest.marking_warnings IS 'One row per code of marking.own_inns and watch rule that it has met.';
COMMENT ON COLUMN ingest.marking_warnings.cis IS 'The identification code in canonical form.';
COMMENT ON COLUMN ingest.marking_warnings.rule IS 'blocked or expiring, while that lasts; owner_changed or status_changed, for 30 days.';
COMMENT ON COLUMN ingest.marking_warnings.detail IS 'Who blocks it, its date of expiry in UTC, its new owner, or its new status.';
COMMENT ON COLUMN ingest.marking_warnings.gtin IS 'The product''s 14-digit barcode.';
COMMENT ON COLUMN ingest.marking_warnings.product_name IS 'The product''s name when the warning was raised.';
COMMENT ON COLUMN ingest.marking_warnings.raised_at IS 'When a check found it.';
