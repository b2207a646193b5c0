-- Taking sweeps back. The batch is that of publish.sql, and so is the telling of the feed.

-- name: find_start
-- When the given sweep began; with none given, the newest that changed anything and stands.
SELECT kind, credential, started_at FROM ingest.sweep JOIN ingest.partition USING (partition_id)
WHERE concat_ws('/', source, kind, credential) = ANY(:partitions)
  AND coalesce(sweep_id = CAST(:sweep_id AS numeric), added + changed + retired > 0 AND verdict IS DISTINCT FROM 'undone')
ORDER BY sweep_id DESC LIMIT 1;

-- name: list_sweeps
SELECT sweep_id, started_at, first_row_id FROM ingest.sweep WHERE partition_id = :partition_id AND started_at >= :since ORDER BY sweep_id;

-- name: take_earlier_states
-- Each row that has changed since, with the state that it had then. Returns how many of those states are no longer kept.
WITH earlier AS (
    SELECT r.*, version.valid_from, version.row_values AS earlier_values
    FROM ingest.list_rows('{entity}') AS r
    LEFT JOIN LATERAL (
        SELECT * FROM (SELECT * FROM ingest.list_versions('{entity}', r.id, r.row_values) OFFSET 0) AS own
        WHERE valid_to >= :since AND r.id < :first_row_id
        ORDER BY valid_to LIMIT 1
    ) AS version ON true
    WHERE partition_id = :partition_id AND changed_at >= :since
),
added AS (
    INSERT INTO pg_temp.batch (id, partition_id, entity, cause, sku, part, min_quantity, old_values, new_values)
    SELECT id, partition_id, '{entity}', 'undone', sku, part, min_quantity, row_values, earlier_values FROM earlier
)
SELECT count(*) FROM earlier WHERE id < :first_row_id AND (valid_from < :since) IS NOT TRUE;

-- name: restore
-- The later states leave history, and so do the rows that were added. Nobody has confirmed a restored value since it was stored.
WITH undone AS (
    SELECT id, new_values FROM pg_temp.batch WHERE (partition_id, entity) = (:partition_id, '{entity}')
),
forgotten AS (
    DELETE FROM ingest.{entity}_version WHERE id = ANY(ARRAY(SELECT id FROM undone)) AND (valid_to >= :since) IS TRUE RETURNING id, valid_from
),
deleted AS (
    DELETE FROM ingest.{entity}_row WHERE id = ANY(ARRAY(SELECT id FROM undone WHERE (new_values).is_active IS NULL))
)
UPDATE ingest.{entity}_row AS stored
SET ({values}) = ({new_values}), is_active = (new_values).is_active, changed_at = valid_from, last_confirmed_at = valid_from,
    fingerprint = NULL, sweep_id = NULL, missed_sweeps = 0
FROM undone JOIN (SELECT id, min(valid_from) AS valid_from FROM forgotten GROUP BY id) AS first USING (id)
WHERE stored.id = undone.id AND stored.id = ANY(ARRAY(SELECT id FROM undone WHERE (new_values).is_active IS NOT NULL));

-- name: mark_sweeps
-- A file's kinds were swept together, so one that changed nothing is undone with its twin. Any other such sweep loses its
-- watermark, so that the next one is full and a version that was only held is not refused.
-- No record that these sweeps quarantined may be replayed.
WITH idle AS (
    SELECT started_at FROM ingest.sweep WHERE partition_id = ANY(:partition_ids) AND started_at >= :since
    GROUP BY started_at HAVING sum(added + changed + retired) = 0 AND NOT bool_or(verdict IN ('rejected', 'undone') IS TRUE)
),
marked AS (
    UPDATE ingest.sweep
    SET verdict = CASE WHEN started_at NOT IN (TABLE idle) OR verdict IS NOT NULL THEN 'undone' END,
        watermark = CASE WHEN started_at NOT IN (TABLE idle) THEN watermark END,
        quarantined = 0
    WHERE partition_id = ANY(:partition_ids) AND started_at >= :since
    RETURNING partition_id, sweep_id
)
DELETE FROM ingest.quarantined_record WHERE (partition_id, sweep_id) IN (TABLE marked);
