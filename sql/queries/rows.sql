-- name: close
-- Retire the active rows that meet the condition, or set their stock to zero. Returns how many.
WITH chosen AS (
    SELECT * FROM ingest.{entity}_row WHERE partition_id = :partition_id AND is_active AND {condition}
),
archived AS (
    INSERT INTO ingest.{entity}_version (id, valid_from, valid_to, is_active, {values})
    SELECT id, changed_at, now(), is_active, {values} FROM chosen
    WHERE (sweep_id = :sweep_id) IS NOT TRUE
),
closed AS (
    UPDATE ingest.{entity}_row
    SET {closing},
        changed_at = CASE WHEN sweep_id = :sweep_id THEN changed_at ELSE now() END,
        sweep_id = :sweep_id, fingerprint = NULL, is_held = false, missed_sweeps = 0
    WHERE id = ANY(ARRAY(SELECT id FROM chosen))
)
SELECT count(*) FROM chosen;

-- name: find
-- The stored rows of these SKUs. Equal fingerprints mean that a row needs no write.
-- OFFSET 0 keeps it one index lookup per SKU: for a list of a thousand, the planner would rather scan the partition.
SELECT found.*
FROM json_array_elements_text(CAST(:skus AS json)) AS wanted (sku)
CROSS JOIN LATERAL (
    SELECT id, fingerprint, {keys} FROM ingest.{entity}_row WHERE partition_id = :partition_id AND sku = wanted.sku OFFSET 0
) AS found;

-- name: get_complete_stock
SELECT complete_stock FROM ingest.partition WHERE partition_id = :partition_id;

-- name: has_any
-- The order makes it one step into the index. EXISTS might scan all the other partitions' rows first.
SELECT true FROM ingest.{entity}_row WHERE partition_id = :partition_id ORDER BY sku USING ~<~ LIMIT 1;

-- name: hold
-- Make the missing rows wait for approval, or release them.
UPDATE ingest.{entity}_row SET is_held = :is_held
WHERE partition_id = :partition_id AND missed_sweeps > 0 AND is_held <> :is_held;

-- name: insert
-- Only the partition's one writer calls this, for keys that it has just failed to find. Ids rise from row to row.
-- Each column comes as an array, which PostgreSQL reads faster than rows of JSON. An empty one gives nulls.
WITH inserted AS (
    INSERT INTO ingest.{entity}_row (partition_id, sweep_id, fingerprint, {keys}, {values})
    SELECT :partition_id, :sweep_id, unnest(CAST(:fingerprints AS bigint[])), {unnested}
    RETURNING id
)
SELECT CAST(json_agg(id) AS text) FROM inserted;

-- name: mark_missing
-- Mark each row that this full sweep neither stored nor spared as unconfirmed, and count :misses (0 or 1) against it.
-- Returns how many those are, and how many rows there were when a sweep last had the whole list.
-- Rows that only broken-off sweeps have added are left out of that, as they would make a mass of missing ones look small.
WITH since AS (
    SELECT min(first_row_id) AS first_row_id FROM ingest.sweep
    WHERE partition_id = :partition_id AND sweep_id > coalesce(
        (SELECT max(sweep_id) FROM ingest.sweep WHERE partition_id = :partition_id AND state = 'complete' AND shortfall IS NULL),
        :sweep_id - 1
    )
),
active AS (
    SELECT count(*) FILTER (WHERE id < (TABLE since)) AS expected,
           array_agg(id) FILTER (WHERE NOT id <@ CAST(:seen_ids AS int8multirange)) AS unseen_ids
    FROM ingest.{entity}_row
    WHERE partition_id = :partition_id AND is_active AND {condition}
      AND id < (SELECT first_row_id FROM ingest.sweep WHERE sweep_id = :sweep_id)
),
marked AS (
    UPDATE ingest.{entity}_row
    SET missed_sweeps = missed_sweeps + :misses,
        fingerprint = NULL,
        last_confirmed_at = coalesce(last_confirmed_at, greatest(changed_at, :confirmed_at))
    -- EXCEPT has no nested-loop plan, so stale statistics cannot make it quadratic.
    WHERE id = ANY(ARRAY(
        SELECT unnest(unseen_ids) FROM active
        EXCEPT
        SELECT unnest(spared_ids) FROM ingest.sweep_batch WHERE sweep_id = :sweep_id
    ))
    RETURNING missed_sweeps, is_held
)
SELECT count(*) AS missing,
       count(*) FILTER (WHERE missed_sweeps = 1) AS newly_missing,
       count(*) FILTER (WHERE is_held) AS held,
       (SELECT expected FROM active) AS expected
FROM marked;

-- name: spare
-- The rows of quarantined records keep their values. They are not missing, but neither are they confirmed.
UPDATE ingest.{entity}_row
SET fingerprint = NULL, missed_sweeps = 0, is_held = false,
    last_confirmed_at = coalesce(last_confirmed_at, greatest(changed_at, :confirmed_at))
WHERE id = ANY(CAST(:ids AS bigint[])) AND (last_confirmed_at IS NULL OR missed_sweeps > 0 OR fingerprint IS NOT NULL);

-- name: undo_flips
-- A feed that repeats a key can take a row away from its values and back within one sweep.
-- That is no change, so drop the version that it made. Returns how many were dropped.
WITH dropped AS (
    DELETE FROM ingest.{entity}_version AS old
    USING ingest.{entity}_row AS new
    WHERE new.id = ANY(:ids) AND new.sweep_id = :sweep_id AND (old.id, old.valid_to) = (new.id, new.changed_at)
      AND ({old_values}, old.is_active) IS NOT DISTINCT FROM ({new_values}, new.is_active)
    RETURNING old.id, old.valid_from
),
restored AS (
    UPDATE ingest.{entity}_row AS stored SET changed_at = dropped.valid_from, sweep_id = NULL
    FROM dropped
    WHERE stored.id = dropped.id
)
SELECT count(*) FROM dropped;

-- name: update
-- Store rows whose fingerprint differs, and say what became of each: an `Outcome` in tables.py.
-- Parsed values decide what is a change, so 1.10 to 1.1 writes nothing.
-- A sweep makes at most one version of a row: a second change overwrites its first.
WITH compared AS (
    SELECT sent.id AS row_id, sent.fingerprint AS sent_fingerprint, old, new,
           ({old_values}, old.is_active) IS DISTINCT FROM ({new_values}, true) AS differs,
           (old.sweep_id = :sweep_id) IS TRUE AS has_version
    FROM ROWS FROM (
        unnest(CAST(:ids AS bigint[])),
        unnest(CAST(:fingerprints AS bigint[])),
        json_array_elements(CAST(:rows AS json))
    ) AS sent (id, fingerprint, fields)
    CROSS JOIN json_populate_record(NULL::ingest.{entity}_row, sent.fields) AS new
    JOIN ingest.{entity}_row AS old ON old.id = sent.id
),
archived AS (
    INSERT INTO ingest.{entity}_version (id, valid_from, valid_to, is_active, {values})
    SELECT old.id, old.changed_at, now(), old.is_active, {old_values}
    FROM compared CROSS JOIN LATERAL (SELECT (compared.old).*) AS old
    WHERE differs AND NOT has_version
),
updated AS (
    UPDATE ingest.{entity}_row AS stored
    SET ({values}) = ({new_values}),
        fingerprint = sent_fingerprint,
        sweep_id = CASE WHEN differs THEN :sweep_id ELSE stored.sweep_id END,
        changed_at = CASE WHEN differs AND NOT has_version THEN now() ELSE stored.changed_at END,
        is_active = true, is_held = false, missed_sweeps = 0, last_confirmed_at = NULL
    FROM compared CROSS JOIN LATERAL (SELECT (compared.new).*) AS new
    WHERE stored.id = row_id AND (differs OR stored.fingerprint IS NULL)
)
SELECT CASE WHEN NOT differs AND (old).fingerprint IS NULL THEN 'confirmed'
            WHEN NOT differs THEN 'respelt'
            WHEN has_version AND (old).is_active THEN 'changed_again'
            WHEN has_version THEN 'reopened'
            WHEN (old).is_active THEN 'changed'
            ELSE 'returned' END AS outcome,
       array_agg(row_id) AS ids
FROM compared
GROUP BY outcome;
