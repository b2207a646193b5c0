-- It runs after every sweep, so it reads the stored matches and no prices.
SELECT (SELECT count(*) FROM ingest.product_match) AS products,
       count(*) AS articles_with_several_suppliers,
       (SELECT count(*) FROM ingest.match_suggestions) AS match_suggestions
FROM (
    SELECT FROM ingest.product_match
    JOIN ingest.partition USING (partition_id)
    WHERE reason IS NOT NULL AND partition_id NOT IN (SELECT unnest(departed_partitions) FROM ingest.offer_terms)
    GROUP BY match_id
    HAVING min(source COLLATE "C") <> max(source COLLATE "C")
) AS shared;
