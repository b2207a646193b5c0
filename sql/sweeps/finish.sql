-- End a sweep for good. The caller deletes its cursor in the same transaction.
WITH finished AS (
    UPDATE ingest.sweep
    SET state = :state, message = :message, watermark = :watermark, not_before = NULL,
        retired = retired + :retired, changed = changed + :changed, finished_at = now(), updated_at = now()
    WHERE sweep_id = :sweep_id
    RETURNING partition_id, state, started_at
),
confirmed AS (
    UPDATE ingest.partition SET confirmed_at = finished.started_at
    FROM finished
    WHERE partition.partition_id = finished.partition_id AND finished.state = 'complete'
),
forgotten AS (
    DELETE FROM ingest.sweep_batch WHERE sweep_id = :sweep_id
)
DELETE FROM ingest.sweep_page WHERE sweep_id = :sweep_id;
