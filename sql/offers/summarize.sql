SELECT count(*) AS offers,
       count(DISTINCT match_key) FILTER (WHERE suppliers > 1) AS articles_with_several_suppliers,
       count(DISTINCT match_key) FILTER (WHERE is_cheapest) AS articles_with_a_cheapest
FROM ingest.offers;
