-- Imports of marking codes, and which codes each brought.

-- name: add
-- No row means that another importer has just added it.
INSERT INTO ingest.marking_import (
    digest, kind, name, document_number, document_date, seller_inn, seller_name, buyer_inn, buyer_name, revision, upds
)
VALUES (:digest, :kind, :name, :document_number, :document_date, :seller_inn, :seller_name, :buyer_inn, :buyer_name, :revision, :upds)
ON CONFLICT DO NOTHING
RETURNING import_id;

-- name: add_lines
-- A long line comes in several chunks, and each knows as much of its marked quantity as had been read.
INSERT INTO ingest.marking_invoice_line AS stored (
    import_id, line, product_name, quantity, unit_code, marked_quantity, codes, gtin, corrected_line, codes_before
)
SELECT :import_id, given.*
FROM json_to_recordset(CAST(:lines AS json)) AS given (
    line integer, product_name text, quantity numeric, unit_code text, marked_quantity numeric, codes jsonb,
    gtin text, corrected_line integer, codes_before jsonb
)
ORDER BY line
ON CONFLICT (import_id, line) DO UPDATE
SET codes = stored.codes || excluded.codes, codes_before = stored.codes_before || excluded.codes_before,
    gtin = coalesce(excluded.gtin, stored.gtin),
    marked_quantity = CASE WHEN stored.marked_quantity + excluded.marked_quantity IS NOT NULL
                           THEN greatest(stored.marked_quantity, excluded.marked_quantity) END;

-- name: add_part
-- Remember which codes a chunk of an import brought, and from which lines. A code that the chunk repeats is there each time.
INSERT INTO ingest.marking_import_part (import_id, is_listed, digest, first_code_id, last_code_id, code_ids, lines)
VALUES (:import_id, :is_listed, :digest, :first_code_id, :last_code_id, CAST(:code_ids AS bigint[]), CAST(:lines AS integer[]))
ON CONFLICT DO NOTHING;

-- name: count_codes
-- How many codes an import has, those in its boxes included.
SELECT count(DISTINCT code_id) FROM ingest.marking_import_part CROSS JOIN unnest(code_ids) AS code_id WHERE import_id = :import_id;

-- name: count_states
-- How much history these codes have.
SELECT count(*) FROM ingest.marking_state WHERE code_id = ANY(CAST(:code_ids AS bigint[]));

-- name: delete
-- With its refused lines, unless another import has them too.
WITH shared AS (
    UPDATE ingest.marking_refusal SET import_ids = array_remove(import_ids, CAST(:import_id AS bigint))
    WHERE import_ids @> ARRAY[CAST(:import_id AS bigint)] AND cardinality(import_ids) > 1
),
sole AS (
    DELETE FROM ingest.marking_refusal WHERE import_ids = ARRAY[CAST(:import_id AS bigint)]
)
DELETE FROM ingest.marking_import WHERE import_id = :import_id;

-- name: find
-- An import with the same digest is the same import.
SELECT import_id FROM ingest.marking_import WHERE digest = :digest;

-- name: get
-- An import, with what its UPD says of itself.
SELECT import_id, kind, name, document_number, document_date, seller_inn, seller_name, buyer_inn, buyer_name,
       revision, CASE WHEN kind = 'ukd' THEN upds END AS corrects
FROM ingest.marking_import
WHERE import_id = :import_id;

-- name: has_readings
-- Whether any code has been replaced by another reading.
SELECT EXISTS (SELECT FROM ingest.marking_reading);

-- name: list_code_ids
-- An import's codes, and if asked those that the registry lists in its boxes.
SELECT unnest(code_ids) FROM ingest.marking_import_part WHERE import_id = :import_id AND (:with_listed OR NOT is_listed);

-- name: list_latest
-- To suggest when an id is wrong.
SELECT import_id, name FROM ingest.marking_import ORDER BY import_id DESC LIMIT 5;

-- name: list_of_code
-- The imports that brought a code, oldest first, with its line and the last verdict on it.
SELECT import_id, line, is_listed,
       (SELECT verdict FROM ingest.marking_verdicts WHERE import_id = member.import_id AND cis = :cis LIMIT 1) AS verdict
FROM (
    SELECT import_id, min(lines[array_position(code_ids, code_id)]) AS line, bool_or(is_listed) AS is_listed
    FROM ingest.marking_code
    JOIN ingest.marking_import_part ON code_id BETWEEN first_code_id AND last_code_id AND code_id = ANY(code_ids)
    WHERE cis = :cis
    GROUP BY import_id
) AS member
ORDER BY import_id;

-- name: list_readings
-- What these texts have been replaced by.
SELECT text, cis FROM ingest.marking_reading WHERE text = ANY(CAST(:codes AS text[]));

-- name: list_sole_codes
-- The codes that no other import has. Others' parts are read only if their ids may be among this import's.
WITH span AS (
    SELECT min(first_code_id) AS first_id, max(last_code_id) AS last_id FROM ingest.marking_import_part WHERE import_id = :import_id
)
SELECT code_id
FROM span
JOIN ingest.marking_import_part ON first_code_id <= last_id AND last_code_id >= first_id
CROSS JOIN unnest(code_ids) AS code_id
GROUP BY code_id
HAVING bool_and(import_id = :import_id)
ORDER BY code_id;

-- name: lock
-- See share_lock.
SELECT pg_advisory_xact_lock(hashtextextended('ingest: imports', 0));

-- name: replace_codes
-- Put the right readings in the wrong ones' places, and remember them. Call with the imports locked.
WITH remembered AS (
    INSERT INTO ingest.marking_reading (text, cis)
    SELECT * FROM unnest(CAST(:wrong AS text[]), CAST(:right AS text[]))
    ON CONFLICT (text) DO UPDATE SET cis = excluded.cis
),
swap AS (
    SELECT * FROM unnest(CAST(:wrong_ids AS bigint[]), CAST(:right_ids AS bigint[])) AS given (code_id, right_id)
),
mended AS (
    SELECT import_id, is_listed, digest, array_agg(coalesce(right_id, code_id) ORDER BY position) AS code_ids,
           min(coalesce(right_id, code_id)) AS first_id, max(coalesce(right_id, code_id)) AS last_id
    FROM ingest.marking_import_part
    CROSS JOIN unnest(code_ids) WITH ORDINALITY AS member (code_id, position)
    LEFT JOIN swap USING (code_id)
    WHERE int8range(first_code_id, last_code_id, '[]') && (SELECT range_agg(int8range(code_id, code_id, '[]')) FROM swap)
    GROUP BY import_id, is_listed, digest
    HAVING count(right_id) > 0
)
UPDATE ingest.marking_import_part part SET code_ids = mended.code_ids, first_code_id = first_id, last_code_id = last_id
FROM mended
WHERE (part.import_id, part.is_listed, part.digest) = (mended.import_id, mended.is_listed, mended.digest);

-- name: share_lock
-- Importers share it, and an undo waits to hold it alone. So no code is deleted while an import is counting on it.
SELECT pg_advisory_xact_lock_shared(hashtextextended('ingest: imports', 0));
