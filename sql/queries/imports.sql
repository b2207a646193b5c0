-- Imports of marking codes, and which codes each brought.

-- name: add
-- No row means that another importer has just added it.
INSERT INTO ingest.marking_import (
    digest, kind, name, document_number, document_date, seller_inn, seller_name, buyer_inn, buyer_name
)
VALUES (:digest, :kind, :name, :document_number, :document_date, :seller_inn, :seller_name, :buyer_inn, :buyer_name)
ON CONFLICT DO NOTHING
RETURNING import_id;

-- name: add_lines
-- A long line comes in several chunks, and each knows as much of its marked quantity as had been read.
INSERT INTO ingest.marking_invoice_line AS stored (import_id, line, product_name, quantity, unit_code, marked_quantity, codes)
SELECT :import_id, given.*
FROM json_to_recordset(CAST(:lines AS json))
    AS given (line integer, product_name text, quantity numeric, unit_code text, marked_quantity numeric, codes jsonb)
ORDER BY line
ON CONFLICT (import_id, line) DO UPDATE
SET codes = stored.codes || excluded.codes,
    marked_quantity = CASE WHEN stored.marked_quantity + excluded.marked_quantity IS NOT NULL
                           THEN greatest(stored.marked_quantity, excluded.marked_quantity) END;

-- name: add_part
-- Remember which codes a chunk of an import brought, and from which lines.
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
SELECT import_id, kind, name, document_number, document_date, seller_inn, seller_name, buyer_inn, buyer_name
FROM ingest.marking_import
WHERE import_id = :import_id;

-- name: list_code_ids
-- An import's codes, and if asked those that the registry lists in its boxes.
SELECT unnest(code_ids) FROM ingest.marking_import_part WHERE import_id = :import_id AND (:with_listed OR NOT is_listed);

-- name: list_latest
-- To suggest when an id is wrong.
SELECT import_id, name FROM ingest.marking_import ORDER BY import_id DESC LIMIT 5;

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

-- name: share_lock
-- Importers share it, and an undo waits to hold it alone. So no code is deleted while an import is counting on it.
SELECT pg_advisory_xact_lock_shared(hashtextextended('ingest: imports', 0));
