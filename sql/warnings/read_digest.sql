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
