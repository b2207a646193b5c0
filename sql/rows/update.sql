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
