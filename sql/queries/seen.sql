-- name: find_variants
-- Those of these fingerprints that an earlier page of the listing had. OFFSET 0 keeps it one index lookup for each.
SELECT found.fingerprint
FROM unnest(CAST(:fingerprints AS bigint[])) AS wanted (fingerprint)
CROSS JOIN LATERAL (
    SELECT fingerprint FROM ingest.sweep_variant
    WHERE (sweep_id, listing_digest, fingerprint) = (:sweep_id, :listing_digest, wanted.fingerprint) AND first_page < :page
    OFFSET 0
) AS found;

-- name: list_in_listing
SELECT seen_ids FROM ingest.sweep_batch WHERE (sweep_id, listing_digest) = (:sweep_id, :listing_digest);

-- name: list_in_sweep
SELECT seen_ids FROM ingest.sweep_batch WHERE sweep_id = :sweep_id;

-- name: save_batch
INSERT INTO ingest.sweep_batch (sweep_id, listing_digest, seen_ids, spared_ids)
VALUES (:sweep_id, :listing_digest, CAST(:seen_ids AS bigint[]), CAST(:spared_ids AS bigint[]));

-- name: save_variants
INSERT INTO ingest.sweep_variant (sweep_id, listing_digest, fingerprint, first_page)
SELECT :sweep_id, :listing_digest, unnest(CAST(:fingerprints AS bigint[])), :page
ON CONFLICT DO NOTHING;
