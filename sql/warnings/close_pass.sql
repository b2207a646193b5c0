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
