-- What a sweep lands, page by page. No user reads these tables.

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

-- name: list_seen
-- As binary arrays.
SELECT array_send(ids) FROM ingest.seen_rows WHERE sweep_id = :sweep_id;

-- name: list_pages
-- Only the pages of the listing under way come with the digests of their records.
SELECT position_digest, keys_digest, content_digest,
       CASE WHEN page >= :first_of_listing THEN record_keys END, CASE WHEN page >= :first_of_listing THEN record_contents END
FROM ingest.sweep_page WHERE sweep_id = :sweep_id ORDER BY page;

-- name: land_lots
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

-- name: list_cached
SELECT number, entries FROM ingest.known_records WHERE partition_id = :partition_id ORDER BY number DESC;

-- name: cache
INSERT INTO ingest.known_records (partition_id, entries) VALUES (:partition_id, :entries);

-- name: uncache
DELETE FROM ingest.known_records WHERE partition_id = :partition_id AND number = ANY(:numbers);
