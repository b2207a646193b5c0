-- The SKUs meant by keys that may be SKUs or values of an attribute. A key that fits two products means neither.
SELECT min(sku)
FROM ingest.products
CROSS JOIN LATERAL (VALUES (sku), (attributes ->> CAST(:attribute AS text))) AS known (key)
WHERE (source, credential) = (:source, :credential) AND key = ANY(:keys)
GROUP BY key
HAVING count(DISTINCT sku) = 1;
