-- What the codes' freshness needs besides the backlog.
SELECT (SELECT arrived_at FROM ingest.marking_inbox ORDER BY id LIMIT 1) AS oldest_arrived_at,
       (SELECT is_paused FROM ingest.pause WHERE subject = :subject) IS TRUE AS is_paused,
       (SELECT changed_at FROM ingest.pause WHERE subject = :subject) AS unpaused_at;
