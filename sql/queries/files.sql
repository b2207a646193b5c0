-- name: keep_quarantine
-- A file that was not read again still has its bad records. Hand them to this sweep, or their check would pass.
WITH earlier AS (
    SELECT sweep_id, quarantined FROM ingest.sweep
    WHERE partition_id = :partition_id AND state = 'complete' AND sweep_id < :sweep_id
    ORDER BY sweep_id DESC LIMIT 1
),
handed AS (
    UPDATE ingest.quarantined_record SET sweep_id = :sweep_id, last_seen_at = now()
    WHERE partition_id = :partition_id AND sweep_id = (SELECT sweep_id FROM earlier)
)
UPDATE ingest.sweep SET quarantined = earlier.quarantined FROM earlier WHERE sweep.sweep_id = :sweep_id;

-- name: list
SELECT source, kind, credential, name, renewed_at, swept_at FROM ingest.files;

-- name: note
-- Call as a sweep completes. A file that was not read again has null `skipped`, and keeps its counts.
-- A time in the future would hide the file's age for ever, so it counts as none.
INSERT INTO ingest.swept_file AS old (partition_id, name, digest, renewed_at, swept_at, skipped)
VALUES (
    :partition_id, :name, :digest, least(CAST(:modified_at AS timestamptz), now()), now(),
    coalesce(CAST(:skipped AS jsonb), jsonb_build_object())
)
ON CONFLICT (partition_id) DO UPDATE
SET name = excluded.name,
    digest = excluded.digest,
    renewed_at = CASE WHEN excluded.renewed_at = now() AND old.digest = excluded.digest
                      THEN old.renewed_at ELSE excluded.renewed_at END,
    swept_at = now(),
    skipped = coalesce(CAST(:skipped AS jsonb), old.skipped);

-- name: is_refused
-- Whether a person has rejected or undone this version, as these settings read it, and whether it is the one that is
-- published all the same, as when it came again after a bad one.
WITH read AS (
    SELECT sweep_id, verdict, watermark = :digest AND settings = CAST(:settings AS jsonb) AS is_same
    FROM ingest.sweep WHERE partition_id = :partition_id AND watermark IS NOT NULL
)
SELECT EXISTS (SELECT FROM read WHERE is_same AND verdict IN ('rejected', 'undone')) AS is_refused,
       (SELECT is_same FROM read WHERE coalesce(verdict, 'approved') = 'approved' ORDER BY sweep_id DESC LIMIT 1) IS TRUE AS is_published;

-- name: has_ended_line
-- Whether the last version that was published ended its last line.
SELECT ends_line FROM ingest.sweep
WHERE partition_id = :partition_id AND ends_line IS NOT NULL AND coalesce(verdict, 'approved') = 'approved'
ORDER BY sweep_id DESC LIMIT 1;

-- name: drop_quarantine
-- The bad records of a rejected version must not be replayed.
WITH dropped AS (
    DELETE FROM ingest.quarantined_record WHERE partition_id = :partition_id AND sweep_id >= :sweep_id RETURNING sweep_id
)
UPDATE ingest.sweep SET quarantined = 0 WHERE sweep_id IN (TABLE dropped);

-- name: forget_refusals
UPDATE ingest.sweep SET watermark = NULL
WHERE partition_id IN (SELECT partition_id FROM ingest.swept_file WHERE partition_id = ANY(:partition_ids))
  AND verdict IN ('rejected', 'undone') AND watermark IS NOT NULL;
