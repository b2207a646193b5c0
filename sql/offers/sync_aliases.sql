-- Make the table equal to the config's aliases, writing only what differs.
WITH wanted AS (
    SELECT DISTINCT ON (1) ingest.normalize_key(alias) AS alias, ingest.normalize_key(brand) AS brand
    FROM unnest(CAST(:aliases AS text[]), CAST(:brands AS text[])) AS given (alias, brand)
    WHERE num_nulls(ingest.normalize_key(alias), ingest.normalize_key(brand)) = 0
    ORDER BY 1, 2
),
dropped AS (
    DELETE FROM ingest.brand_alias WHERE alias NOT IN (SELECT alias FROM wanted)
)
INSERT INTO ingest.brand_alias (alias, brand)
SELECT alias, brand FROM wanted EXCEPT SELECT alias, brand FROM ingest.brand_alias
ON CONFLICT (alias) DO UPDATE SET brand = excluded.brand;
