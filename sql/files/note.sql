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
