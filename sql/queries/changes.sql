-- Reading the change feed, and its consumers' positions. publish.sql writes it.

-- name: add_consumer
-- NOT EXISTS spares it from waiting for a run that holds the row.
INSERT INTO ingest.change_consumer (name)
SELECT :name WHERE NOT EXISTS (SELECT FROM ingest.change_consumer WHERE name = :name)
ON CONFLICT DO NOTHING;

-- name: announce_source
-- Tell the feed that all of a source's rows are leaving the three views, or have arrived in them.
-- Call it with the feed's lock.
WITH told AS (
    INSERT INTO ingest.change_entry (change_id, partition_id, entity, action, source, credential, sku, new_values)
    SELECT :last_id + row_number() OVER (ORDER BY kind, entity), partition_id, entity,
           CASE WHEN (row_values).is_active AND NOT :is_leaving THEN 'added' ELSE 'removed' END, source, credential, sku,
           CASE WHEN :is_leaving THEN ingest.describe_removal(row_values) ELSE row_values END
    FROM (SELECT * FROM ingest.list_shown() WHERE source = :source OFFSET 0) AS shown
    JOIN ingest.partition USING (source, kind, credential)
    RETURNING change_id
)
UPDATE ingest.change_head SET last_change_id = (SELECT max(change_id) FROM told) WHERE EXISTS (TABLE told);

-- name: get_reach
-- Where the feed begins and ends.
SELECT last_change_id, expired_change_id, is_whole FROM ingest.change_feed;

-- name: list
-- Each change as a line of JSON, with the columns that its entity has.
SELECT {line} FROM ingest.changes WHERE change_id > :after AND source = coalesce(:source, source) ORDER BY change_id;

-- name: list_present
-- The three views, as the changes that would build them.
SELECT {line}
FROM (
    SELECT NULL AS change_id, entity, CASE WHEN (row_values).is_active THEN 'added' ELSE 'removed' END AS action,
           source, credential, sku, now() AS changed_at, (row_values).*
    FROM (SELECT * FROM ingest.list_shown() WHERE source = coalesce(:source, source) OFFSET 0) AS shown
) AS changes;

-- name: lock_consumer
-- Finds nothing while another run holds it. The transaction idles for as long as the output takes.
SELECT last_change_id, source, set_config('idle_in_transaction_session_timeout', '0', true)
FROM ingest.change_consumer WHERE name = :name FOR UPDATE SKIP LOCKED;

-- name: move_consumer
-- Call it only once the consumer's lines are safe.
UPDATE ingest.change_consumer SET (last_change_id, source) = (:last_change_id, :source)
WHERE name = :name AND (last_change_id, source) IS DISTINCT FROM (:last_change_id, :source);

-- name: lock
-- One transaction at a time numbers its changes, so ids are in the order of commits.
SELECT ingest.lock_feed();

-- name: is_lost
-- Whether an id was given out before a restore or a crash, and forgotten by it.
SELECT CAST(:change_id AS bigint) <@ lost_change_ids FROM ingest.change_feed;

-- name: has_source
-- One that was renamed or purged lives on in its removals.
SELECT EXISTS (SELECT FROM ingest.partition WHERE source = :source) OR EXISTS (SELECT FROM ingest.change_entry WHERE source = :source);

-- name: note_restore
-- The next change goes on from a number that the backup's original cannot have reached.
-- How far each consumer has read since the backup is unknown.
WITH forgotten AS (UPDATE ingest.change_consumer SET last_change_id = -1)
DELETE FROM ingest.change_identity;
