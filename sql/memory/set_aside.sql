-- Add a page's entries to its listing, in the page's transaction.
-- Returns how many of them an earlier page had, which is a sign of a list that moved.
WITH sent AS (
    SELECT * FROM unnest(CAST(:keys AS bigint[]), CAST(:entries AS text[])) WITH ORDINALITY AS sent (key_digest, entry, place)
),
added AS (
    INSERT INTO ingest.sweep_aside (sweep_id, listing_digest, number, key_digest, entry)
    SELECT :sweep_id, :listing, coalesce(last.number, 0) + place, key_digest, entry
    FROM sent
    LEFT JOIN (
        SELECT number FROM ingest.sweep_aside WHERE (sweep_id, listing_digest) = (:sweep_id, :listing)
        ORDER BY number DESC LIMIT 1
    ) AS last ON true
)
SELECT count(*)
FROM sent
CROSS JOIN LATERAL (
    SELECT FROM (SELECT * FROM ingest.sweep_aside WHERE key_digest = sent.key_digest OFFSET 0) AS earlier
    WHERE (sweep_id, listing_digest, earlier.entry) = (:sweep_id, :listing, sent.entry)
    LIMIT 1
) AS repeated;
