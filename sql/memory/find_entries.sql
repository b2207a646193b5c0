-- The first entry of each key. OFFSET 0 holds the planner to the index by key.
SELECT wanted.key_digest, found.entry
FROM unnest(CAST(:keys AS bigint[])) AS wanted (key_digest)
CROSS JOIN LATERAL (
    SELECT entry FROM (SELECT * FROM ingest.sweep_aside WHERE key_digest = wanted.key_digest OFFSET 0) AS same_key
    WHERE sweep_id = (SELECT sweep_id FROM ingest.incremental_sync_cursor WHERE (source, scope) = (:source, :scope))
      AND listing_digest = :listing
    ORDER BY number LIMIT 1
) AS found;
