-- name: add_verdicts
INSERT INTO ingest.marking_verdict (import_id, cis, verdict, line, product_name, box, status, owner_inn, expires_at, position)
SELECT :import_id, cis, verdict, line, product_name, box, status, owner_inn, expires_at, :start + ordinality
FROM ROWS FROM (
    json_to_recordset(CAST(:verdicts AS json)) AS (
        cis text, verdict text, line integer, product_name text, box text, status text, owner_inn text, expires_at timestamptz
    )
) WITH ORDINALITY AS given;

-- name: delete_verdicts
DELETE FROM ingest.marking_verdict WHERE import_id = :import_id;

-- name: dismiss
UPDATE ingest.marking_import SET dropped_at = NULL, verify_at = NULL
WHERE dropped_at IS NOT NULL AND verdict_changed_at IS NOT NULL;

-- name: list_codes
-- Those that the file itself lists. One that it repeats may come twice.
SELECT code.cis, listed.line
FROM (
    SELECT listed.* FROM ingest.marking_import_part CROSS JOIN unnest(code_ids, lines) AS listed (code_id, line)
    WHERE import_id = :import_id AND is_listed
    LIMIT :limit
) AS listed
CROSS JOIN LATERAL (SELECT cis FROM ingest.marking_code WHERE code_id = listed.code_id OFFSET 0) AS code
ORDER BY listed.line, listed.code_id;

-- name: list_due
SELECT import_id FROM ingest.marking_import WHERE dropped_at IS NOT NULL AND verify_at <= now() ORDER BY import_id;

-- name: list_failed
-- The newest first.
SELECT import_id, name, document_number, seller_name, verdict, failures, unchecked, verdict_changed_at, run_id
FROM ingest.marking_import
WHERE dropped_at IS NOT NULL AND verdict_changed_at IS NOT NULL
ORDER BY verdict_changed_at DESC;

-- name: list_lines
SELECT line, product_name, quantity, unit_code, marked_quantity, codes
FROM ingest.marking_invoice_line
WHERE import_id = :import_id
ORDER BY line;

-- name: list_refusals
SELECT coalesce(invoice_line, line) AS line, text, reason
FROM ingest.marking_refusal
WHERE import_ids @> ARRAY[CAST(:import_id AS bigint)]
ORDER BY 1, 2
LIMIT :limit;

-- name: note_dropped
UPDATE ingest.marking_import SET dropped_at = now(), verify_at = now(), verdict_changed_at = NULL
WHERE import_id = ANY(CAST(:import_ids AS bigint[])) AND kind = 'upd';

-- name: save_summary
-- A dropped UPD is verified again while a code has no answer, after as long again as it has waited so far.
UPDATE ingest.marking_import
SET verified_at = now(), verdict = :verdict, failures = :failures, unchecked = :unchecked, run_id = :run_id,
    verdict_changed_at = CASE WHEN (failures, unchecked > 0) = (:failures, :unchecked > 0) THEN coalesce(verdict_changed_at, now())
                              ELSE now() END,
    verify_at = CASE WHEN :unchecked > 0 AND dropped_at IS NOT NULL
                     THEN now() + least(greatest(now() - dropped_at, interval '1 minute'), interval '1 hour') END,
    dropped_at = CASE WHEN :verdict <> 'ok' THEN dropped_at END
WHERE import_id = :import_id;

-- name: supersede
-- A corrected UPD takes the place of the earlier ones with its seller, number and date.
UPDATE ingest.marking_import earlier SET dropped_at = NULL, verify_at = NULL
FROM ingest.marking_import later
WHERE later.import_id = :import_id AND earlier.import_id < later.import_id AND earlier.dropped_at IS NOT NULL
  AND (later.dropped_at IS NOT NULL OR later.verdict = 'ok')
  AND (earlier.seller_inn, earlier.document_number, earlier.document_date) = (later.seller_inn, later.document_number, later.document_date);
