-- No row if an earlier parent makes the same request. OFFSET 0 holds the planner to the index by key.
SELECT entry
FROM ingest.sweep_aside parent
WHERE sweep_id = (SELECT sweep_id FROM ingest.incremental_sync_cursor WHERE (source, scope) = (:source, :scope))
  AND listing_digest = :listing AND number = :number
  AND NOT EXISTS (
      SELECT FROM (SELECT * FROM ingest.sweep_aside WHERE key_digest = parent.key_digest OFFSET 0) AS earlier
      WHERE (sweep_id, listing_digest) = (parent.sweep_id, parent.listing_digest) AND number < parent.number
  );
