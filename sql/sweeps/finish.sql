-- End a sweep for good. The caller deletes its cursor in the same transaction.
WITH finished AS (
    UPDATE ingest.sweep
    SET state = :state, message = :message, not_before = NULL, evidence = NULL, finished_at = now(), updated_at = now()
    WHERE sweep_id = :sweep_id
),
forgotten AS (
    DELETE FROM ingest.sweep_batch WHERE sweep_id = :sweep_id
)
DELETE FROM ingest.sweep_page WHERE sweep_id = :sweep_id;
