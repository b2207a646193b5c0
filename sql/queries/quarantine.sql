-- name: add
-- A record that comes back unchanged updates its row, so the table does not grow with every sweep.
INSERT INTO ingest.quarantined_record AS stored
    (partition_id, sweep_id, listing, digest, sku, reason, cause, payload, is_replayable, precedence, outdated)
SELECT :partition_id, :sweep_id, :listing, digest, sku, reason, cause, coalesce(payload, 'null'),
       is_replayable, precedence, outdated
FROM json_to_recordset(CAST(:records AS json)) AS sent (
    digest bigint, sku text, reason text, cause text, payload jsonb, is_replayable boolean, precedence bigint, outdated text[]
)
ON CONFLICT (partition_id, digest) DO UPDATE
SET (sweep_id, listing, sku, reason, cause, is_replayable, outdated, last_seen_at) = (
        excluded.sweep_id, excluded.listing, excluded.sku, excluded.reason, excluded.cause,
        excluded.is_replayable, excluded.outdated, now()
    ),
    precedence = CASE WHEN stored.sweep_id = excluded.sweep_id THEN greatest(stored.precedence, excluded.precedence)
                      ELSE excluded.precedence END;

-- name: distrust_nameless
-- A record with no readable SKU may be of any product that has just been removed.
UPDATE ingest.quarantined_record SET is_replayable = false
WHERE partition_id = :partition_id AND sku IS NULL AND is_replayable;

-- name: find_skus
-- Those of these SKUs that have a record in quarantine.
SELECT DISTINCT sku FROM ingest.quarantined_record
WHERE partition_id = :partition_id AND sku = ANY(CAST(:skus AS text[]));

-- name: list_replayable
-- What may still be the supplier's last word: records met since the last complete full sweep. The weightiest is first.
SELECT digest, listing, sku, sweep_id, precedence, is_replayable, outdated, CAST(payload AS text) AS payload,
       -- A sweep that was given up has marked no row as in doubt.
       (SELECT started_at FROM ingest.sweep w WHERE w.sweep_id = q.sweep_id AND state <> 'complete') AS given_up_since
FROM ingest.quarantined_record q
WHERE partition_id = :partition_id
  AND sweep_id >= (
      SELECT coalesce(max(sweep_id), 0) FROM ingest.sweep WHERE partition_id = :partition_id AND state = 'complete' AND is_full
  )
ORDER BY sweep_id DESC, precedence DESC, listing, digest;

-- name: outdate
-- Note what the supplier has given or withdrawn since these SKUs' records were quarantined.
UPDATE ingest.quarantined_record q
SET outdated = ARRAY(SELECT DISTINCT unnest(q.outdated || sent.outdated))
FROM json_to_recordset(CAST(:skus AS json)) AS sent (sku text, outdated text[])
WHERE (q.partition_id, q.sku) = (:partition_id, sent.sku) AND NOT q.outdated @> sent.outdated;

-- name: release
-- Forget replayed records, and take them off their sweeps' counts, which the quarantine check reads.
WITH released AS (
    DELETE FROM ingest.quarantined_record WHERE partition_id = :partition_id AND digest = ANY(CAST(:digests AS bigint[]))
    RETURNING sweep_id, digest
)
UPDATE ingest.sweep
SET quarantined = (
    SELECT count(*) FROM ingest.quarantined_record q
    WHERE (q.partition_id, q.sweep_id) = (:partition_id, sweep.sweep_id) AND q.digest NOT IN (SELECT digest FROM released)
)
WHERE sweep_id IN (SELECT sweep_id FROM released);

-- name: list_in_sweep
SELECT sku, listing, precedence, outdated FROM ingest.quarantined_record
WHERE (partition_id, sweep_id) = (:partition_id, :sweep_id) AND sku IS NOT NULL;
