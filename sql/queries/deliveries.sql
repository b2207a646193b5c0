-- Deliveries and their verdicts, and the warnings about our own codes.

-- name: add_verdicts
-- Append verdicts, keeping their order.
INSERT INTO ingest.marking_verdict (import_id, verification_id, cis, verdict, line, product_name, box, status, owner_inn, expires_at, position)
SELECT :import_id, :verification_id, cis, verdict, line, product_name, box, status, owner_inn, expires_at, :start + ordinality
FROM ROWS FROM (
    json_to_recordset(CAST(:verdicts AS json)) AS (
        cis text, verdict text, line integer, product_name text, box text, status text, owner_inn text, expires_at timestamptz
    )
) WITH ORDINALITY AS given;

-- name: add_verification
-- No row means that the import has been undone.
INSERT INTO ingest.marking_verification (
    import_id, verified_at, verdict, failures, unchecked, expected_owner_inn, scan_name, notes, tallies, run_id
)
SELECT import_id, now(), :verdict, :failures, :unchecked, :owner_inn, :scan_name, :notes, CAST(:tallies AS jsonb), :run_id
FROM (SELECT import_id FROM ingest.marking_import WHERE import_id = :import_id FOR NO KEY UPDATE) AS subject
RETURNING verification_id, verified_at;

-- name: dismiss
-- Stop reporting, and stop verifying again, the dropped UPDs that have a verdict. Stop reporting the overdue ones too.
WITH dismissed AS (
    UPDATE ingest.marking_import new SET dismissed_at = now(),
        dropped_at = CASE WHEN new.verdict_changed_at IS NULL THEN new.dropped_at END,
        verify_at = CASE WHEN new.verdict_changed_at IS NULL THEN new.verify_at END
    FROM ingest.marking_import old
    WHERE new.import_id = old.import_id AND (old.dropped_at IS NOT NULL OR old.upds IS NOT NULL AND old.accepted_at IS NULL)
    RETURNING old.dropped_at IS NOT NULL AND old.verdict_changed_at IS NOT NULL AS had_failed
)
SELECT count(*) FILTER (WHERE had_failed) FROM dismissed;

-- name: get_last_scan
-- The last verification of a delivery's documents that had a scan.
SELECT verification_id, scan_name, CAST(tallies AS text) AS tallies
FROM ingest.marking_verification
WHERE import_id = ANY(ARRAY(SELECT import_id FROM ingest.list_related_documents(:import_id))) AND scan_name IS NOT NULL
ORDER BY verification_id DESC
LIMIT 1;

-- name: get_verification
-- The given one of an import's, or else its last.
SELECT verification_id, verified_at, verdict, expected_owner_inn, scan_name, notes, CAST(tallies AS text) AS tallies
FROM ingest.marking_verification
WHERE import_id = :import_id AND verification_id = coalesce(:verification_id, verification_id)
ORDER BY verification_id DESC
LIMIT 1;

-- name: list_codes
-- Each time that the file itself lists a code. Two parts may tell of one line, if the file was imported twice.
SELECT code.cis, listed.line
FROM (
    SELECT DISTINCT code_id, line, row_number() OVER (PARTITION BY digest, code_id, line) AS time
    FROM (
        SELECT digest, unnest(code_ids) AS code_id, unnest(lines) AS line FROM ingest.marking_import_part
        WHERE import_id = :import_id AND is_listed
        LIMIT :read_limit
    ) AS member
) AS listed
CROSS JOIN LATERAL (SELECT cis FROM ingest.marking_code WHERE code_id = listed.code_id OFFSET 0) AS code
ORDER BY listed.line, listed.code_id;

-- name: list_delivered_before
-- For each of :codes, the last earlier delivery to one of :buyers that has it, or has its box in :holders.
-- One does not count if the goods have since left a buyer. Only the parts whose ids may be among these are read.
WITH given AS MATERIALIZED (
    SELECT cis, (SELECT code_id FROM ingest.marking_code WHERE cis = pair.cis COLLATE "C") AS code_id,
           (SELECT code_id FROM ingest.marking_code WHERE cis = holder COLLATE "C") AS holder_id
    FROM unnest(CAST(:codes AS text[]), CAST(:holders AS text[])) AS pair (cis, holder)
),
others AS MATERIALIZED (
    SELECT import_id, coalesce(
        (SELECT min(verified_at) FROM ingest.marking_verification WHERE import_id = other.import_id), imported_at
    ) AS came_at
    FROM ingest.marking_import other
    WHERE upds IS NOT NULL AND coalesce(buyer_inn, '') = ANY(:buyers)
      AND import_id NOT IN (SELECT import_id FROM ingest.list_related_documents(:import_id))
      AND import_id IN (
          SELECT import_id FROM ingest.marking_import_part
          WHERE int8range(first_code_id, last_code_id, '[]') && (
              SELECT range_agg(int8range(holder_id, holder_id, '[]')) FROM given WHERE holder_id IS NOT NULL
          )
      )
),
-- These two are maps, as the planner takes each list here for a few rows, and would join them by looping.
by_holder AS MATERIALIZED (
    SELECT jsonb_object_agg(holder_id, held)
    FROM (SELECT holder_id, jsonb_agg(given) AS held FROM given WHERE holder_id IS NOT NULL GROUP BY holder_id) AS holder
),
first_in_ours AS MATERIALIZED (
    SELECT jsonb_object_agg(code_id, import_id ORDER BY import_id DESC) FROM ingest.list_delivered_codes(:import_id)
)
SELECT DISTINCT ON (cis) cis, import_id
FROM others
CROSS JOIN LATERAL (
    SELECT code_id AS holder_id FROM ingest.list_delivered_codes(others.import_id)
    GROUP BY code_id
    HAVING bool_or(stands) AND min(import_id) = others.import_id
) AS brought
CROSS JOIN jsonb_to_recordset((TABLE by_holder) -> CAST(holder_id AS text)) AS given (cis text, code_id bigint)
WHERE import_id < coalesce(CAST((TABLE first_in_ours) -> CAST(code_id AS text) AS bigint), :import_id) AND NOT EXISTS (
    SELECT FROM ingest.marking_state held
    JOIN ingest.marking_state next ON (next.code_id, next.lifecycle_num) = (held.code_id, held.lifecycle_num + 1)
    WHERE held.code_id = given.code_id AND held.owner_inn = ANY(:buyers) AND coalesce(next.owner_inn, '?') <> ALL(:buyers)
      AND next.valid_from > came_at
    OFFSET 0
)
ORDER BY cis, import_id DESC;

-- name: list_due
-- The dropped UPDs that are due to be verified.
SELECT import_id FROM ingest.marking_import WHERE dropped_at IS NOT NULL AND verify_at <= now() ORDER BY import_id;

-- name: list_failed
-- The newest first.
SELECT import_id, name, kind, document_number, seller_name, verdict, failures, unchecked, verdict_changed_at, run_id
FROM ingest.marking_import
WHERE dropped_at IS NOT NULL AND verdict_changed_at IS NOT NULL
ORDER BY verdict_changed_at DESC;

-- name: list_lines
-- A UPD's lines, with what each says has come.
SELECT line, product_name, quantity, unit_code, marked_quantity, gtin, codes, corrected_line, codes_before
FROM ingest.marking_invoice_line
WHERE import_id = :import_id
ORDER BY line;

-- name: list_once_sellers
-- The codes that some verification of this delivery found with its seller.
SELECT DISTINCT cis FROM ingest.marking_verdict
WHERE import_id = ANY(ARRAY(SELECT import_id FROM ingest.list_related_documents(:import_id))) AND owner_inn = :seller_inn;

-- name: list_overdue
-- The deliveries to us whose codes are still not ours after :days, each by its last document. The newest first.
SELECT import_id, name, kind, document_number, seller_name, due_at
FROM ingest.marking_import subject
CROSS JOIN LATERAL (SELECT imported_at + :days * interval '1 day' AS due_at) AS term
WHERE upds IS NOT NULL AND accepted_at IS NULL AND due_at <= now() AND coalesce(dismissed_at < due_at, true)
  AND (buyer_inn = ANY(CAST(:own_inns AS text[])) OR buyer_inn IS NOT NULL AND cardinality(CAST(:own_inns AS text[])) = 0)
  AND (SELECT is_last FROM ingest.list_related_documents(subject.import_id) WHERE import_id = subject.import_id)
  AND (SELECT true FROM ingest.list_delivered_codes(subject.import_id) WHERE stands LIMIT 1)
ORDER BY due_at DESC;

-- name: list_owned_before
-- Those of :codes that have been the buyer's ever since a time before :issued_at.
SELECT cis FROM unnest(CAST(:codes AS text[])) AS given (cis)
WHERE (
    SELECT bool_and(owner_inn IS NOT DISTINCT FROM :buyer_inn) AND min(valid_from) < :issued_at
    FROM (
        SELECT owner_inn, valid_from, lead(valid_from, 1, 'infinity') OVER (ORDER BY lifecycle_num) AS valid_to
        FROM ingest.marking_state
        WHERE code_id = (SELECT code_id FROM ingest.marking_code WHERE cis = given.cis COLLATE "C")
    ) AS state
    WHERE valid_to >= :issued_at
);

-- name: list_refusals
-- The texts of an import that were not codes.
SELECT DISTINCT coalesce(invoice_line, line) AS line, text, reason
FROM ingest.marking_refusal
WHERE import_ids @> ARRAY[CAST(:import_id AS bigint)]
ORDER BY 1, 2
LIMIT :limit;

-- name: list_related
-- The documents of an import's delivery, in the order in which they apply.
SELECT import_id, is_replaced FROM ingest.list_related_documents(:import_id) ORDER BY place;

-- name: list_verdicts
-- Those of one verification, in their order.
SELECT cis, verdict, line, product_name, box, status, owner_inn, expires_at FROM ingest.marking_verdict
WHERE import_id = :import_id AND verification_id = :verification_id
ORDER BY position;

-- name: note_acceptances
-- Looking at a delivery that is still awaited ends at its first code that is not the buyer's.
WITH found AS MATERIALIZED (
    SELECT import_id, ingest.find_acceptance(import_id, buyer_inn) AS moment FROM ingest.marking_import
    WHERE upds IS NOT NULL AND accepted_at IS NULL AND buyer_inn IS NOT NULL
)
UPDATE ingest.marking_import subject SET accepted_at = (SELECT moment FROM found WHERE import_id = subject.import_id)
WHERE import_id = ANY(ARRAY(
    SELECT import_id FROM ingest.marking_import WHERE import_id IN (SELECT import_id FROM found WHERE moment IS NOT NULL)
    FOR NO KEY UPDATE SKIP LOCKED
));

-- name: note_dropped
-- A document from the drop folder is due to be verified at once. So is a correction of it that came first.
UPDATE ingest.marking_import SET dropped_at = now(), verify_at = now(), verdict_changed_at = NULL
WHERE kind IN ('upd', 'ukd') AND import_id = ANY(ARRAY(
    SELECT related.import_id
    FROM unnest(CAST(:import_ids AS bigint[])) AS dropped_id CROSS JOIN ingest.list_related_documents(dropped_id) AS related
    WHERE related.import_id = dropped_id OR is_last
));

-- name: save_summary
-- A dropped UPD is verified again while a code has no answer, after as long again as it has waited so far.
UPDATE ingest.marking_import
SET verification_id = :verification_id, verified_at = :verified_at, verdict = :verdict,
    failures = :failures, unchecked = :unchecked, run_id = :run_id,
    verdict_changed_at = CASE WHEN (failures, unchecked > 0) = (:failures, :unchecked > 0) THEN coalesce(verdict_changed_at, now())
                              ELSE now() END,
    verify_at = CASE WHEN :unchecked > 0 AND dropped_at IS NOT NULL
                     THEN now() + least(greatest(now() - dropped_at, interval '1 minute'), interval '1 hour') END,
    dropped_at = CASE WHEN :failures + :unchecked > 0 THEN dropped_at END
WHERE import_id = :import_id;

-- name: supersede
-- The verdict on a correction covers the whole delivery, so it takes the place of those on the earlier documents.
WITH related AS (SELECT * FROM ingest.list_related_documents(:import_id))
UPDATE ingest.marking_import SET dropped_at = NULL, verify_at = NULL
WHERE dropped_at IS NOT NULL
  AND import_id IN (SELECT import_id FROM related WHERE place < (SELECT place FROM related WHERE import_id = :import_id))
  AND (SELECT dropped_at IS NOT NULL OR failures + unchecked = 0 FROM ingest.marking_import WHERE import_id = :import_id);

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
