-- Until the supplier gives a total, a full sweep expects as many records as the last one had.
INSERT INTO ingest.sweep (partition_id, is_full, settings, run_id, stale_threshold_seconds, restart_reason, expected_records)
VALUES (
    :partition_id, :is_full, CAST(:settings AS jsonb), :run_id, :stale_threshold_seconds, :restart_reason,
    (
        SELECT records FROM ingest.sweep
        WHERE :is_full AND partition_id = :partition_id AND state = 'complete' AND is_full
        ORDER BY sweep_id DESC LIMIT 1
    )
)
RETURNING sweep_id;
