-- Deliveries and their verdicts, and the warnings about our own codes.

-- name: add_verdicts
-- Append verdicts, keeping their order.
INSERT INTO ingest.marking_verdict (import_id, cis, verdict, line, product_name, box, status, owner_inn, expires_at, position)
SELECT :import_id, cis, verdict, line, product_name, box, status, owner_inn, expires_at, :start + ordinality
FROM ROWS FROM (
    json_to_recordset(CAST(:verdicts AS json)) AS (
        cis text, verdict text, line integer, product_name text, box text, status text, owner_inn text, expires_at timestamptz
    )
) WITH ORDINALITY AS given;

-- name: delete_verdicts
-- A new verification replaces the last.
DELETE FROM ingest.marking_verdict WHERE import_id = :import_id;

-- name: dismiss
-- Stop reporting, and stop verifying again, the dropped UPDs that have a verdict.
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
-- The dropped UPDs that are due to be verified.
SELECT import_id FROM ingest.marking_import WHERE dropped_at IS NOT NULL AND verify_at <= now() ORDER BY import_id;

-- name: list_failed
-- The newest first.
SELECT import_id, name, document_number, seller_name, verdict, failures, unchecked, verdict_changed_at, run_id
FROM ingest.marking_import
WHERE dropped_at IS NOT NULL AND verdict_changed_at IS NOT NULL
ORDER BY verdict_changed_at DESC;

-- name: list_lines
-- A UPD's lines, with what each says has come.
SELECT line, product_name, quantity, unit_code, marked_quantity, codes
FROM ingest.marking_invoice_line
WHERE import_id = :import_id
ORDER BY line;

-- name: list_refusals
-- The texts of an import that were not codes.
SELECT coalesce(invoice_line, line) AS line, text, reason
FROM ingest.marking_refusal
WHERE import_ids @> ARRAY[CAST(:import_id AS bigint)]
ORDER BY 1, 2
LIMIT :limit;

-- name: note_dropped
-- A UPD from the drop folder is due to be verified at once.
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

-- name: close_pass
-- Drop the warnings that are old or no longer asked for, and let the digest count the new ones.
-- One that a worker has locked waits for that worker's pass.
WITH chosen AS (
    SELECT code_id, rule, is_over
    FROM ingest.marking_warning
    CROSS JOIN LATERAL (
        SELECT rule <> ALL(CAST(:rules AS text[]))
            OR rule NOT IN ('blocked', 'expiring') AND raised_at < now() - interval '30 days' AS is_over
    ) AS age
    WHERE is_over OR digested_at IS NULL
    FOR UPDATE OF marking_warning SKIP LOCKED
),
dropped AS (
    DELETE FROM ingest.marking_warning WHERE (code_id, rule) IN (SELECT code_id, rule FROM chosen WHERE is_over)
)
UPDATE ingest.marking_warning SET digested_at = statement_timestamp()
WHERE (code_id, rule) IN (SELECT code_id, rule FROM chosen WHERE NOT is_over);

-- name: count_warnings
-- A change counts for a day. The digest's reader knows that too, in case no pass comes.
WITH forgotten AS (
    DELETE FROM ingest.marking_digest
)
INSERT INTO ingest.marking_digest (rule, gtin, product_name, codes, new_codes, first_raised_at, digested_at)
SELECT rule, gtin, product_name, count(*),
       count(*) FILTER (WHERE digested_at = (SELECT max(digested_at) FROM ingest.marking_warning)),
       min(raised_at), max(digested_at)
FROM ingest.marking_warning
WHERE digested_at > CASE WHEN rule IN ('blocked', 'expiring') THEN '-infinity' ELSE now() - interval '1 day' END
GROUP BY rule, gtin, product_name;

-- name: lock_digest
-- One pass at a time closes the digest of warnings.
LOCK TABLE ingest.marking_digest IN EXCLUSIVE MODE;

-- name: read_digest
-- For each rule, its totals beside each of its seven largest products, those with new codes first.
SELECT rule, gtin, product_name, codes, new_codes, rule_codes, rule_new_codes, rule_products, first_raised_at, digested_at
FROM (
    SELECT rule, gtin, product_name, codes, new_codes,
           CAST(sum(codes) OVER of_rule AS bigint) AS rule_codes, CAST(sum(new_codes) OVER of_rule AS bigint) AS rule_new_codes,
           count(*) OVER of_rule AS rule_products,
           min(first_raised_at) OVER of_rule AS first_raised_at, max(digested_at) OVER of_rule AS digested_at,
           row_number() OVER (of_rule ORDER BY new_codes DESC, codes DESC, product_name, gtin) AS place
    FROM ingest.marking_digest
    WHERE rule IN ('blocked', 'expiring') OR digested_at > now() - interval '1 day'
    WINDOW of_rule AS (PARTITION BY rule)
) AS ranked
WHERE place <= 7
ORDER BY rule, place;

-- name: save_warnings
-- Bring the warnings of one batch's answered codes up to date. One that still stands is not written again.
WITH wanted AS (
    SELECT * FROM json_to_recordset(CAST(:warnings AS json)) AS given (code_id bigint, rule text, detail text)
    UNION ALL
    SELECT code_id, 'expiring', to_char(expires_at AT TIME ZONE 'UTC', 'YYYY-MM-DD')
    FROM ingest.marking_fact
    WHERE code_id = ANY(CAST(:perishable AS bigint[])) AND expires_at <= now() + :days * interval '1 day'
),
standing AS (
    SELECT code_id, rule, detail FROM ingest.marking_warning
    WHERE code_id = ANY(CAST(:answered AS bigint[])) AND rule IN ('blocked', 'expiring')
),
ended AS (
    DELETE FROM ingest.marking_warning warning
    USING (SELECT code_id, rule FROM standing EXCEPT SELECT code_id, rule FROM wanted) AS gone
    WHERE (warning.code_id, warning.rule) = (gone.code_id, gone.rule)
)
INSERT INTO ingest.marking_warning (code_id, rule, detail, gtin, product_name)
SELECT raised.*, goods.*
FROM (TABLE wanted EXCEPT TABLE standing) AS raised
CROSS JOIN LATERAL (
    SELECT gtin, product_name FROM ingest.marking_codes
    WHERE cis = (SELECT cis FROM ingest.marking_code WHERE code_id = raised.code_id)
    OFFSET 0
) AS goods
ON CONFLICT (code_id, rule) DO UPDATE SET detail = excluded.detail, raised_at = now(), digested_at = NULL;
