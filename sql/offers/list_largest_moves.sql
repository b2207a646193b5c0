-- The last day's largest moves, each with the number of moves in all. A halving is as large as a doubling.
SELECT source, credential, sku, name, price_type, old_amount::text, new_amount::text, currency,
       change_percent::float8, to_char(changed_at AT TIME ZONE 'UTC', 'YYYY-MM-DD HH24:MI "UTC"') AS changed_at,
       count(*) OVER () AS moves
FROM ingest.price_changes
WHERE changed_at > now() - interval '1 day'
ORDER BY greatest(new_amount / nullif(old_amount, 0), old_amount / nullif(new_amount, 0)) DESC NULLS LAST, source, sku
LIMIT 20;
