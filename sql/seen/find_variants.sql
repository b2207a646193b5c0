-- Those of these fingerprints that an earlier page of the listing had. OFFSET 0 keeps it one index lookup for each.
SELECT found.fingerprint
FROM unnest(CAST(:fingerprints AS bigint[])) AS wanted (fingerprint)
CROSS JOIN LATERAL (
    SELECT fingerprint FROM ingest.sweep_variant
    WHERE (sweep_id, listing_digest, fingerprint) = (:sweep_id, :listing_digest, wanted.fingerprint) AND first_page < :page
    OFFSET 0
) AS found;
