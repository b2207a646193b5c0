-- The lower halves of the digests of this sweep's positions, and of its pages' keys.
SELECT array_agg(digest & 4294967295)
FROM ingest.sweep_page CROSS JOIN LATERAL (VALUES (position_digest), (keys_digest)) AS both_digests (digest)
WHERE sweep_id = :sweep_id AND digest IS NOT NULL;
