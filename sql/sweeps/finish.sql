-- End a sweep for good. The caller deletes its cursor in the same transaction.
WITH finished AS (
    UPDATE ingest.sweep
    SET state = :state, message = :message, watermark = :watermark, not_before = NULL,
        retired = retired + :retired, changed = changed + :changed, finished_at = now(), updated_at = now()
    WHERE sweep_id = :sweep_id
    RETURNING scope_id, state, started_at
),
confirmed AS (
    UPDATE ingest.scope SET confirmed_at = finished.started_at
    FROM finished
    WHERE scope.scope_id = finished.scope_id AND finished.state = 'complete'
),
forgotten AS (
    DELETE FROM ingest.sweep_batch WHERE sweep_id = :sweep_id
)
DELETE FROM ingest.sweep_page WHERE sweep_id = :sweep_id;
