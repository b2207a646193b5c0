-- What a sweep lands, page by page, with the record cache and the quarantine. No user reads these tables.

-- name: land_rows
-- Prepared, as it runs for every page.
INSERT INTO ingest.landed_rows (partition_id, page, listing, entity, event, last_wins, is_a_share, place, fingerprint, {columns})
VALUES (:partition_id, :page, :listing, '{entity}', :event, :last_wins, :is_a_share, :place, :fingerprint, {parameters});

-- name: land_page
-- Prepared, as it runs for every page.
-- Add a page to its sweep, and return what that changed of the sweep. The commit does not wait for the disk:
-- a crash loses the page together with its cursor, and nothing of it can have been published.
WITH counted AS (
    UPDATE ingest.sweep
    SET pages = pages + 1, records = records + :records, quarantined = quarantined + :quarantined,
        duplicates = duplicates + :duplicates,
        expected_records = coalesce(records + :records + CAST(:records_left AS bigint), expected_records),
        skipped_parents = skipped_parents + :skipped_parents, is_full = :is_full,
        total_change = coalesce(:total_change, total_change), evidence = CAST(:evidence AS jsonb),
        active_seconds = active_seconds + extract(epoch FROM clock_timestamp() - updated_at),
        waiting_for = NULL, updated_at = clock_timestamp()
    WHERE sweep_id = :sweep_id AND set_config('synchronous_commit', 'off', true) = 'off'
    RETURNING pages, records, quarantined, duplicates, expected_records, skipped_parents, is_full, total_change
),
noted AS (
    INSERT INTO ingest.sweep_page (sweep_id, page, position_digest, keys_digest, content_digest, record_keys, record_contents)
    SELECT :sweep_id, pages, :position_digest, :keys_digest, :content_digest, :record_keys, :record_contents FROM counted
),
seen AS (
    INSERT INTO ingest.seen_rows (sweep_id, listing, ids, places)
    SELECT :sweep_id, :listing, :known_ids, :known_places WHERE :has_known
)
SELECT * FROM counted;

-- name: land_known
-- A long page saves its known rows as it goes. The last of them come with land_page.
INSERT INTO ingest.seen_rows (sweep_id, listing, ids, places) VALUES (:sweep_id, :listing, :known_ids, :known_places);

-- name: list_seen
-- As binary arrays.
SELECT array_send(ids) FROM ingest.seen_rows WHERE sweep_id = :sweep_id;

-- name: list_pages
-- Only the pages of the listing under way come with the digests of their records.
SELECT position_digest, keys_digest, content_digest,
       CASE WHEN page >= :first_of_listing THEN record_keys END, CASE WHEN page >= :first_of_listing THEN record_contents END
FROM ingest.sweep_page WHERE sweep_id = :sweep_id ORDER BY page;

-- name: land_lots
-- A page's lots wait here until the last page, when they are added up.
INSERT INTO ingest.sweep_lots (sweep_id, lots, spared_skus)
VALUES (:sweep_id, CAST(:lots AS json), CAST(:spared_skus AS text[]));

-- name: list_lots
-- The sweep's lots, as JSON, for each product and warehouse whose lots are all known.
SELECT array_agg(CAST(lot AS text))
FROM ingest.sweep_lots
CROSS JOIN json_array_elements(lots) AS lot
WHERE sweep_id = :sweep_id
  AND NOT EXISTS (
      SELECT FROM (SELECT unnest(spared_skus) FROM ingest.sweep_lots WHERE sweep_id = :sweep_id) AS spared (sku)
      WHERE spared.sku = lot ->> 'sku'
  )
GROUP BY (lot ->> 'sku') COLLATE "C", (lot ->> 'warehouse') COLLATE "C";

-- name: list_fingerprints
-- The id and the fingerprint of each active row, as binary pairs. One that is in doubt has 0.
SELECT string_agg(int8send(id) || int8send(coalesce(fingerprint, 0)), '')
FROM ingest.{entity}_row WHERE partition_id = :partition_id AND is_active
GROUP BY id >> 16;

-- name: list_wholes
-- For each SKU, the sums of the high and of the low halves of its active rows' fingerprints, as binary pairs.
-- A row that is in doubt adds its id, so no record has that sum.
SELECT string_agg(pair, '')
FROM (
    SELECT int8send(sum(CAST(fingerprint >> 32 AS integer))) || int8send(CAST(sum(fingerprint & 4294967295) AS bigint)) AS pair
    FROM (
        SELECT sku, coalesce(fingerprint, id) FROM ingest.product_row WHERE partition_id = :partition_id AND is_active AND 'product' = ANY(:entities)
        UNION ALL
        SELECT sku, coalesce(fingerprint, id) FROM ingest.price_row WHERE partition_id = :partition_id AND is_active AND 'price' = ANY(:entities)
        UNION ALL
        SELECT sku, coalesce(fingerprint, id) FROM ingest.stock_row WHERE partition_id = :partition_id AND is_active AND 'stock' = ANY(:entities)
    ) AS whole (sku, fingerprint)
    GROUP BY sku COLLATE "C"
) AS sums;

-- name: list_ids
-- Of the rows of some SKUs.
SELECT ARRAY(
    SELECT id FROM unnest(CAST(:skus AS text[])) AS wanted (text)
    CROSS JOIN LATERAL (SELECT id FROM ingest.list_rows('{entity}') WHERE (partition_id, sku) = (:partition_id, wanted.text) OFFSET 0) AS r
);

-- name: list_unsettled
-- The ids of the rows whose SKUs have a record in quarantine, or a change that waits or is held.
SELECT ARRAY(
    SELECT id
    FROM (
        SELECT sku FROM ingest.quarantined_record WHERE partition_id = :partition_id
        UNION
        SELECT sku FROM ingest.staged_change WHERE partition_id = :partition_id
    ) AS wanted (text)
    CROSS JOIN LATERAL (SELECT id FROM ingest.list_rows('{entity}') WHERE (partition_id, sku) = (:partition_id, wanted.text) OFFSET 0) AS r
);

-- name: list_cached
-- The record cache's entries, newest first.
SELECT number, entries FROM ingest.known_records WHERE partition_id = :partition_id ORDER BY number DESC;

-- name: cache
-- Add a block of entries to the record cache.
INSERT INTO ingest.known_records (partition_id, entries) VALUES (:partition_id, :entries);

-- name: uncache
-- Drop blocks of the record cache. It may lose any entry at any time.
DELETE FROM ingest.known_records WHERE partition_id = :partition_id AND number = ANY(:numbers);

-- name: quarantine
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

-- name: find_quarantined_skus
-- Those of these SKUs that have a record in quarantine.
SELECT DISTINCT sku FROM ingest.quarantined_record
WHERE partition_id = :partition_id AND sku = ANY(CAST(:skus AS text[]));

-- name: list_replayable
-- What may still be the supplier's last word: records met since the last complete full sweep. The weightiest is first.
SELECT digest, listing, sku, sweep_id, precedence, is_replayable, outdated, CAST(payload AS text) AS payload,
       -- A sweep that was given up has marked no row as in doubt.
       (SELECT started_at FROM ingest.sweep w WHERE w.sweep_id = q.sweep_id AND state <> 'complete') AS given_up_since
FROM ingest.quarantined_record q
WHERE partition_id = :partition_id AND NOT is_repeat
  AND sweep_id >= (
      SELECT coalesce(max(sweep_id), 0) FROM ingest.sweep WHERE partition_id = :partition_id AND state = 'complete' AND is_full
  )
ORDER BY sweep_id DESC, precedence DESC, listing, digest;

-- name: outdate_quarantined
-- Note what the supplier has given or withdrawn since these SKUs' records were quarantined.
UPDATE ingest.quarantined_record q
SET outdated = ARRAY(SELECT DISTINCT unnest(q.outdated || sent.outdated))
FROM json_to_recordset(CAST(:skus AS json)) AS sent (sku text, outdated text[])
WHERE (q.partition_id, q.sku) = (:partition_id, sent.sku) AND NOT q.outdated @> sent.outdated;

-- name: release_quarantined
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

-- name: list_quarantined
-- The records of a sweep that could not be read, but name a SKU.
SELECT sku, listing, precedence, outdated FROM ingest.quarantined_record
WHERE (partition_id, sweep_id) = (:partition_id, :sweep_id) AND sku IS NOT NULL AND NOT is_repeat;
