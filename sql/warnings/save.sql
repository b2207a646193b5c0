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
