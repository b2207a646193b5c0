-- A subject is the source's name, alone or before a slash, and may follow "prices of ".
WITH partitions AS (
    UPDATE ingest.partition SET source = :new WHERE source = :source
),
cursors AS (
    UPDATE ingest.incremental_sync_cursor SET source = :new WHERE source = :source
),
tokens AS (
    UPDATE ingest.token SET source = :new WHERE source = :source
),
pauses AS (
    UPDATE ingest.pause SET subject = :new WHERE subject = :source
)
UPDATE ingest.failure SET subject = regexp_replace(subject, '^(prices of )?[^/]+', coalesce(substring(subject, '^prices of '), '') || :new)
WHERE split_part(subject, '/', 1) IN (:source, 'prices of ' || :source);
