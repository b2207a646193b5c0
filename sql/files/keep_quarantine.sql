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
