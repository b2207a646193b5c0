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

-- name: count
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

-- name: save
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
