-- Record a completed sweep's outcome, and let it vouch for the partition's rows.
-- A full sweep has marked the rows that it lacked. One of changes that missed some cannot tell which those are.
WITH completed AS (
    UPDATE ingest.sweep
    SET watermark = :watermark, shortfall = :shortfall, caveat = :caveat, missing = :missing,
        retired = retired + :retired, changed = changed + :changed, counts = CAST(:counts AS jsonb),
        active_seconds = active_seconds + extract(epoch FROM clock_timestamp() - updated_at)
    WHERE sweep_id = :sweep_id
    RETURNING partition_id, started_at, is_full OR (shortfall IS NULL AND skipped_parents = 0) AS vouches
)
UPDATE ingest.partition SET confirmed_at = completed.started_at
FROM completed
WHERE partition.partition_id = completed.partition_id AND completed.vouches;
