-- The commonest reasons in one sweep, each with an example.
SELECT reason, count(*) AS records, min(sku) AS example_sku
FROM ingest.quarantine
WHERE sweep_id = :sweep_id
GROUP BY reason
ORDER BY records DESC, reason
LIMIT 5;
