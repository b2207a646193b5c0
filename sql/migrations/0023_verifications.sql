-- Corrections of a UPD, every verification, the acceptance of a delivery, and codes that could be read in two ways.

ALTER TABLE ingest.marking_import
    DROP CONSTRAINT marking_import_kind_check,
    ADD CONSTRAINT known_kind CHECK (kind IN ('file', 'upd', 'ukd', 'inbox', 'upgrade')),
    ADD revision integer,
    -- As `7 of 2026-03-02`: a UPD's own name, or those that a UKD corrects. One seller's documents that share a name are one delivery.
    ADD upds text[],
    ADD verification_id bigint,
    ADD accepted_at timestamptz,
    ADD dismissed_at timestamptz;
UPDATE ingest.marking_import SET upds = ARRAY[concat_ws(' of ', document_number, to_char(document_date, 'YYYY-MM-DD'))]
WHERE document_number IS NOT NULL;
CREATE INDEX imports_by_upd ON ingest.marking_import USING gin (upds);
CREATE INDEX awaited_imports ON ingest.marking_import (imported_at) WHERE upds IS NOT NULL AND accepted_at IS NULL;

ALTER TABLE ingest.marking_invoice_line
    ADD gtin text,
    -- For a line of a UKD: which line of the UPD it corrects, and as keys the codes that it says were there.
    ADD corrected_line integer,
    ADD codes_before jsonb NOT NULL DEFAULT '{}';

-- A text that was taken for a code with a long serial, and the shorter code that the registry knows instead.
CREATE TABLE ingest.marking_reading (
    text text COLLATE "C" PRIMARY KEY,
    cis text COLLATE "C" NOT NULL
);

CREATE TABLE ingest.marking_verification (
    verification_id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    import_id bigint NOT NULL REFERENCES ingest.marking_import ON DELETE CASCADE,
    verified_at timestamptz NOT NULL,
    verdict text NOT NULL,
    failures integer NOT NULL,
    unchecked integer NOT NULL,
    expected_owner_inn text,
    scan_name text,
    notes text[],
    -- Each line against the scan; see marking/deliveries/scan.py.
    tallies jsonb NOT NULL DEFAULT '[]',
    run_id text
);
CREATE INDEX verifications_by_import ON ingest.marking_verification (import_id);

WITH kept AS (
    INSERT INTO ingest.marking_verification (import_id, verified_at, verdict, failures, unchecked, run_id)
    SELECT import_id, verified_at, verdict, failures, unchecked, run_id FROM ingest.marking_import
    WHERE verified_at IS NOT NULL
    ORDER BY verified_at
    RETURNING import_id, verification_id
)
UPDATE ingest.marking_import import SET verification_id = kept.verification_id FROM kept WHERE import.import_id = kept.import_id;

ALTER TABLE ingest.marking_verdict ADD verification_id bigint, DROP CONSTRAINT marking_verdict_pkey;
UPDATE ingest.marking_verdict verdict SET verification_id = import.verification_id
FROM ingest.marking_import import WHERE import.import_id = verdict.import_id;
ALTER TABLE ingest.marking_verdict ADD PRIMARY KEY (import_id, verification_id, position);

-- The documents of an import's delivery, itself included, each in its place: the UPD, its revisions, and then the UKDs.
CREATE FUNCTION ingest.list_related_documents(subject_id bigint)
RETURNS TABLE (import_id bigint, kind text, place bigint, is_replaced boolean, is_last boolean, first_imported_at timestamptz)
LANGUAGE sql STABLE ROWS 2 AS $$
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

-- The codes of those documents, and whether each still stands after the corrections.
-- The contents of boxes count only for the last document, whose verification opens every box that is left.
CREATE FUNCTION ingest.list_delivered_codes(subject_id bigint)
RETURNS TABLE (import_id bigint, code_id bigint, stands boolean, first_imported_at timestamptz)
LANGUAGE sql STABLE AS $$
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

-- When the last of a delivery's codes was first seen with its buyer. A dissolved box and an untracked code are not waited for.
CREATE FUNCTION ingest.find_acceptance(subject_id bigint, buyer_inn text) RETURNS timestamptz LANGUAGE sql STABLE SET jit = off AS $$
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
UPDATE ingest.marking_import SET accepted_at = ingest.find_acceptance(import_id, buyer_inn) WHERE upds IS NOT NULL;

-- So that the next check reads each item whole, with the expiry dates that were passed over or put in the wrong zone.
TRUNCATE ingest.marking_memo;

CREATE OR REPLACE VIEW ingest.marking_code_history AS
SELECT c.cis, s.lifecycle_num, later.code_id IS NULL AS is_current, s.status, s.status_ex, s.owner_inn,
       s.valid_from, later.valid_from AS valid_to,
       s.parent, s.withdraw_reason, s.mark_withdraw, s.blocked_by, s.owner_name,
       coalesce(g.product_name, s.product_name) AS product_name,
       coalesce(g.product_group, s.product_group) AS product_group,
       coalesce(g.gtin, CASE WHEN c.cis LIKE '01______________21_%' THEN substr(c.cis, 3, 14) END) AS gtin,
       g.package_type
FROM ingest.marking_state s
JOIN ingest.marking_code c USING (code_id)
LEFT JOIN ingest.marking_state later ON (later.code_id, later.lifecycle_num) = (s.code_id, s.lifecycle_num + 1)
LEFT JOIN ingest.marking_goods g ON g.goods_id = s.goods_id;

CREATE OR REPLACE VIEW ingest.marking_imports AS
SELECT import_id, name, kind, imported_at, document_number, document_date, seller_inn, seller_name, buyer_inn, buyer_name,
       verified_at, verdict, revision,
       (
           SELECT upd.import_id FROM ingest.marking_import upd
           WHERE upd.kind = 'upd' AND upd.upds && own.upds AND upd.seller_inn IS NOT DISTINCT FROM own.seller_inn
             AND (own.kind = 'ukd' OR (coalesce(upd.revision, 0), upd.import_id) < (coalesce(own.revision, 0), own.import_id))
           ORDER BY upd.document_date DESC, coalesce(upd.revision, 0) DESC, upd.import_id DESC
           LIMIT 1
       ) AS corrects_import_id,
       accepted_at
FROM ingest.marking_import own;

CREATE VIEW ingest.marking_verifications AS
SELECT verification_id, import_id, verified_at, verdict, failures, unchecked, expected_owner_inn, scan_name,
       nullif(array_to_string(notes, ' '), '') AS notes
FROM ingest.marking_verification;

CREATE VIEW ingest.marking_verdict_history AS
SELECT import_id, cis, verdict, line, product_name, box, status, owner_inn, expires_at, verification_id FROM ingest.marking_verdict;

CREATE OR REPLACE VIEW ingest.marking_verdicts AS
SELECT import_id, cis, given.verdict, line, product_name, box, status, owner_inn, expires_at, verification_id
FROM ingest.marking_verdict given
JOIN ingest.marking_import USING (import_id, verification_id);

COMMENT ON COLUMN ingest.marking_code_history.gtin IS 'The product''s 14-digit barcode; null for a box that has none.';
COMMENT ON COLUMN ingest.marking_code_history.package_type IS 'UNIT, GROUP, BUNDLE, SET, BOX or ATK, when the state began.';

COMMENT ON COLUMN ingest.marking_imports.kind IS 'file, upd, ukd, inbox, or upgrade for the codes from before imports were remembered.';
COMMENT ON COLUMN ingest.marking_imports.verdict IS 'ok, now yours, or what that verification found wrong.';
COMMENT ON COLUMN ingest.marking_imports.revision IS 'The number of the revision, for a document that was issued again with errors mended.';
COMMENT ON COLUMN ingest.marking_imports.corrects_import_id IS 'The UPD that it corrects or replaces; null if none has been imported.';
COMMENT ON COLUMN ingest.marking_imports.accepted_at IS 'When all of the delivery''s codes had been seen to be the buyer''s; null until then.';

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

COMMENT ON COLUMN ingest.marking_verdicts.cis IS 'The code, or the text that is no code; null for a verdict on a whole line or document.';
COMMENT ON COLUMN ingest.marking_verdicts.verdict IS 'ok or now yours, or else the reasons why it did not pass.';
COMMENT ON COLUMN ingest.marking_verdicts.verification_id IS 'The verification, in marking_verifications.';

COMMENT ON VIEW ingest.marking_verdict_history IS 'One row per code in each verification.';
DO $$
DECLARE
    described record;
BEGIN
    FOR described IN
        SELECT attname, col_description(attrelid, attnum) AS meaning FROM pg_attribute WHERE attrelid = 'ingest.marking_verdicts'::regclass
    LOOP
        EXECUTE format('COMMENT ON COLUMN ingest.marking_verdict_history.%I IS %L', described.attname, described.meaning);
    END LOOP;
END
$$;
