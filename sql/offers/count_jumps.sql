-- For each price type of one partition: how many prices had a number when a sweep began, and how many of those
-- that sweep took away or moved by more than the ratio, up or down.
WITH moved AS (
    SELECT price_type,
           count(*) FILTER (WHERE new_amount IS NULL) AS went_null,
           count(*) FILTER (
               WHERE new_amount IS NOT NULL AND (
                   currency IS DISTINCT FROM old_currency
                   OR abs(new_amount - old_amount) > CAST(:jump_ratio AS numeric) * old_amount
               )
           ) AS jumped
    FROM ingest.price_changes
    WHERE (source, credential) = (:source, :credential) AND changed_at BETWEEN :started_at AND :finished_at
      AND old_amount IS NOT NULL
    GROUP BY price_type
)
SELECT price_type, went_null, jumped, (
    SELECT count(*) FROM ingest.price_history h
    WHERE (h.source, h.credential, h.price_type) = (:source, :credential, moved.price_type) AND amount IS NOT NULL
      AND valid_from < :started_at AND (valid_to IS NULL OR valid_to >= :started_at)
) AS priced
FROM moved
WHERE went_null + jumped > 0;
