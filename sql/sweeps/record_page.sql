-- Add a page to its sweep, in the transaction that stores its rows. Returns what that changed of the sweep.
WITH counted AS (
    UPDATE ingest.sweep
    SET pages = pages + 1, records = records + :records, added = added + :added, changed = changed + :changed,
        retired = retired + :retired, quarantined = quarantined + :quarantined, duplicates = duplicates + :duplicates,
        expected_records = coalesce(records + :records + CAST(:records_left AS bigint), expected_records),
        skipped_parents = skipped_parents + :skipped_parents, is_full = :is_full,
        total_change = coalesce(:total_change, total_change),
        evidence = CAST(:evidence AS jsonb), counts = CAST(:counts AS jsonb),
        active_seconds = active_seconds + extract(epoch FROM clock_timestamp() - updated_at),
        waiting_for = NULL, updated_at = clock_timestamp()
    WHERE sweep_id = :sweep_id
    RETURNING pages, records, added, changed, retired, quarantined, duplicates, expected_records, skipped_parents,
              is_full, total_change, evidence, counts
),
noted AS (
    INSERT INTO ingest.sweep_page (sweep_id, page, position_digest, keys_digest, content_digest)
    SELECT :sweep_id, pages, :position_digest, :keys_digest, :content_digest FROM counted
)
SELECT * FROM counted;
