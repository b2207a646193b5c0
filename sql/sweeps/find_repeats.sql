-- Earlier pages of this sweep that the new page repeats or points back to.
SELECT
    (SELECT min(page) FROM ingest.sweep_page WHERE sweep_id = :sweep_id AND position_digest = :next_position) AS points_to,
    max(page) FILTER (WHERE content_digest = :content_digest) AS same_content,
    count(*) FILTER (WHERE content_digest = :content_digest AND page >= :feed_from) AS recently_same,
    coalesce(array_agg(page ORDER BY page), ARRAY[]::integer[]) AS same_keys
FROM ingest.sweep_page
WHERE sweep_id = :sweep_id AND keys_digest = :keys_digest;
