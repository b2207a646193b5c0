-- Renaming and removing what is stored under a source's name.

-- name: count
-- What a purge would delete.
WITH own AS (
    SELECT partition_id FROM ingest.partition WHERE source = :source
),
product AS (SELECT id FROM ingest.product_row JOIN own USING (partition_id)),
price AS (SELECT id FROM ingest.price_row JOIN own USING (partition_id)),
stock AS (SELECT id FROM ingest.stock_row JOIN own USING (partition_id))
SELECT (SELECT count(*) FROM product) AS "product",
       (SELECT count(*) FROM price) AS "price",
       (SELECT count(*) FROM stock) AS "stock row",
       (SELECT count(*) FROM ingest.product_version JOIN product USING (id))
           + (SELECT count(*) FROM ingest.price_version JOIN price USING (id))
           + (SELECT count(*) FROM ingest.stock_version JOIN stock USING (id)) AS "history row",
       (SELECT count(*) FROM ingest.quarantined_record JOIN own USING (partition_id)) AS "quarantined record",
       (SELECT count(*) FROM ingest.sweep JOIN own USING (partition_id)) AS "sweep record";

-- name: forget_problems
-- Those that people were told of stay, so that the next review can tell them of the end.
DELETE FROM ingest.problem
WHERE split_part(subject, '/', 1) = :source
  AND (SELECT alerts -> 'incidents' -> (kind || ' ' || subject) FROM ingest.monitor) IS NULL;

-- name: list_partitions
-- In order of id, which is the order to lock them in.
SELECT partition_id, source, kind, credential FROM ingest.partition ORDER BY partition_id;

-- name: name_holder
-- A sweep that finds its partition locked names the holder by this.
SELECT set_config('application_name', :holder, true);

-- name: purge
-- All that is kept of a source but its rows. Of its changes, the keys of the removals stay: a reader that is
-- behind may hold those rows.
WITH own AS (
    DELETE FROM ingest.partition WHERE source = :source RETURNING partition_id
),
sweeps AS (
    DELETE FROM ingest.sweep WHERE partition_id IN (TABLE own) RETURNING sweep_id
),
cursors AS (DELETE FROM ingest.incremental_sync_cursor WHERE source = :source),
pages AS (DELETE FROM ingest.sweep_page WHERE sweep_id IN (TABLE sweeps)),
batches AS (DELETE FROM ingest.seen_rows WHERE sweep_id IN (TABLE sweeps)),
quarantine AS (DELETE FROM ingest.quarantined_record WHERE partition_id IN (TABLE own)),
details AS (DELETE FROM ingest.detail WHERE partition_id IN (TABLE own)),
loads AS (DELETE FROM ingest.change_load WHERE partition_id IN (TABLE own)),
entries AS (DELETE FROM ingest.change_entry WHERE partition_id IN (TABLE own) AND action <> 'removed'),
retirements AS (
    UPDATE ingest.change_entry SET new_values = ingest.describe_removal(new_values)
    WHERE partition_id IN (TABLE own) AND action = 'removed' AND NOT (new_values).is_active
),
tokens AS (DELETE FROM ingest.token WHERE source = :source),
pauses AS (DELETE FROM ingest.pause WHERE subject = :source)
DELETE FROM ingest.failure WHERE split_part(subject, '/', 1) = :source;

-- name: purge_rows
-- Delete a source's rows with their history.
WITH deleted AS (
    DELETE FROM ingest.{entity}_row
    WHERE partition_id IN (SELECT partition_id FROM ingest.partition WHERE source = :source)
    RETURNING id
)
DELETE FROM ingest.{entity}_version WHERE id IN (TABLE deleted);

-- name: rename
-- A subject is the source's name, alone or before a slash.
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
UPDATE ingest.failure SET subject = regexp_replace(subject, '^[^/]+', :new)
WHERE split_part(subject, '/', 1) = :source;

-- name: start_afresh
-- If the source comes back, nothing that it was told before may pass for known. A watermark counts only
-- under the settings that it was made with, so the next sweep is a full one.
WITH partitions AS (
    UPDATE ingest.partition SET confirmed_at = NULL, complete_stock = NULL WHERE source = :source RETURNING partition_id
)
UPDATE ingest.sweep SET settings = settings || jsonb_build_object('removed', '')
WHERE sweep_id IN (SELECT max(sweep_id) FROM ingest.sweep JOIN partitions USING (partition_id) GROUP BY partition_id);

-- name: try_lock
-- The lock that a sweep of the partition takes, held until the transaction ends.
SELECT pg_try_advisory_xact_lock(1768843109, CAST(:partition_id AS integer));
