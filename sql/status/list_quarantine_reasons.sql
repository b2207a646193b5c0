-- The commonest causes among the records of a sweep, each with an example. A later sweep takes over those that it meets.
SELECT cause, count(*) AS records, min(sku) AS example_sku,
       (array_agg(reason ORDER BY sku))[1] AS reason,
       count(*) OVER () AS all_causes, CAST(sum(count(*)) OVER () AS bigint) AS all_records
FROM ingest.quarantine
WHERE (source, kind, credential) = (:source, :kind, :credential) AND sweep_id >= :sweep_id
GROUP BY 1
ORDER BY records DESC, 1
LIMIT 5;
