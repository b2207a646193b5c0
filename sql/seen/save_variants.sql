INSERT INTO ingest.sweep_variant (sweep_id, listing_digest, fingerprint, first_page)
SELECT :sweep_id, :listing_digest, unnest(CAST(:fingerprints AS bigint[])), :page
ON CONFLICT DO NOTHING;
