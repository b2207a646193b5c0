-- The last day's largest moves, each with the number of moves in all. A halving is as large as a doubling.
-- Moves with no ratio cannot be ranked against the others, so each sort gets its turn at the twenty places.
WITH move AS (
    SELECT source, credential, sku, name, price_type, old_amount, new_amount, old_currency, currency, change_percent,
           changed_at,
           CASE WHEN old_amount IS NULL OR new_amount IS NULL THEN 'number'
                WHEN 0 IN (old_amount, new_amount) THEN 'zero'
                WHEN old_currency IS DISTINCT FROM currency THEN 'currency'
                ELSE 'ratio' END AS sort
    FROM ingest.price_changes
    WHERE changed_at > now() - interval '1 day'
    UNION ALL
    SELECT source, credential, sku, p.name, price_type, amount, NULL, currency, currency, NULL, valid_to, 'withdrawn'
    FROM ingest.price_history ended
    LEFT JOIN ingest.products p USING (source, credential, sku)
    WHERE valid_to > now() - interval '1 day' AND NOT EXISTS (
        SELECT FROM ingest.price_history next
        WHERE (next.source, next.credential, next.sku, next.price_type, next.valid_from)
            = (ended.source, ended.credential, ended.sku, ended.price_type, ended.valid_to)
          AND next.valid_from > now() - interval '1 day'
    )
),
chosen AS (
    SELECT *, count(*) OVER () AS moves, row_number() OVER (
        PARTITION BY sort
        ORDER BY CASE sort WHEN 'ratio' THEN greatest(new_amount / old_amount, old_amount / new_amount) ELSE old_amount END
            DESC NULLS LAST, source, sku
    ) AS place
    FROM move
    ORDER BY place
    LIMIT 20
)
SELECT concat_ws(' ', coalesce(old_amount::text, 'no number'), CASE WHEN old_currency IS DISTINCT FROM currency OR new_amount IS NULL THEN old_currency END,
                 '→', CASE WHEN sort = 'withdrawn' THEN 'withdrawn' WHEN new_amount IS NULL THEN 'no number'
                           ELSE concat_ws(' ', new_amount, currency) END) AS move,
       change_percent::float8, sku, source, name, price_type, credential,
       to_char(changed_at AT TIME ZONE 'UTC', 'YYYY-MM-DD HH24:MI "UTC"') AS changed_at,
       old_amount::text, new_amount::text, currency, moves
FROM chosen
ORDER BY array_position(ARRAY['zero', 'withdrawn', 'ratio', 'currency', 'number'], sort), place;
