-- All that is kept of a source but its rows. Of its changes, the keys of the removals stay: a reader that is
-- behind may hold those rows.
WITH own AS (
    DELETE FROM ingest.partition WHERE source = :source RETURNING partition_id
),
sweeps AS (
    DELETE FROM ingest.sweep WHERE partition_id IN (TABLE own) RETURNING sweep_id
),
cursors AS (DELETE FROM ingest.incremental_sync_cursor WHERE source = :source),
pages AS (DELETE FROM ingest.sweep_page WHERE sweep_id IN (TABLE sweeps)),
batches AS (DELETE FROM ingest.sweep_batch WHERE sweep_id IN (TABLE sweeps)),
quarantine AS (DELETE FROM ingest.quarantined_record WHERE partition_id IN (TABLE own)),
details AS (DELETE FROM ingest.detail WHERE partition_id IN (TABLE own)),
loads AS (DELETE FROM ingest.change_load WHERE partition_id IN (TABLE own)),
entries AS (DELETE FROM ingest.change_entry WHERE partition_id IN (TABLE own) AND action <> 'removed'),
retirements AS (
    UPDATE ingest.change_entry SET new_values = ingest.describe_removal(new_values)
    WHERE partition_id IN (TABLE own) AND action = 'removed' AND NOT (new_values).is_active
),
tokens AS (DELETE FROM ingest.token WHERE source = :source),
pauses AS (DELETE FROM ingest.pause WHERE subject = :source)
DELETE FROM ingest.failure WHERE split_part(subject, '/', 1) IN (:source, 'prices of ' || :source);
