-- The codes left in the batch have all been answered. If none is left, the batch goes.
WITH emptied AS (
    DELETE FROM ingest.marking_batch WHERE batch_id = :batch_id AND :size = 0
)
UPDATE ingest.marking_batch
SET queue = 'repeat', size = :size, checked_at = :checked_at, due_at = :due_at, available_at = now(),
    lease_id = NULL, attempts = 0, error = NULL, vanished = NULL
WHERE batch_id = :batch_id AND :size > 0;
