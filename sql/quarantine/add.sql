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
