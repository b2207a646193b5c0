-- Take the changes that are older than :days out of the view, from its start and with no hole. Returns how many.
-- The mark is the number of a real change, so that a reader who has had them all is not told that it missed one.
WITH kept AS (
    SELECT least(
        (SELECT min(change_id) FROM ingest.change_entry WHERE changed_at >= now() - :days * interval '1 day'),
        (SELECT min(lower(row_ids) + shift) FROM ingest.change_load WHERE changed_at >= now() - :days * interval '1 day'),
        (SELECT last_change_id + 1 FROM ingest.change_head)
    ) AS first_change_id
),
expired AS (
    SELECT count(*) AS changes, max(change_id) AS last_change_id
    FROM ingest.changes WHERE change_id < (TABLE kept) AND action <> 'expired'
),
marked AS (
    UPDATE ingest.change_head SET expired_change_id = expired.last_change_id
    FROM expired WHERE expired.last_change_id > expired_change_id
)
SELECT changes FROM expired;
