-- Tell the feed that all of a source's rows are leaving the three views, or have arrived in them.
-- It takes the feed's lock, so sweeps cannot commit until this transaction ends.
WITH head AS (
    SELECT last_change_id FROM ingest.change_head FOR UPDATE
),
told AS (
    INSERT INTO ingest.change_entry (change_id, partition_id, entity, action, source, credential, sku, new_values)
    SELECT (TABLE head) + row_number() OVER (ORDER BY kind, entity), partition_id, entity,
           CASE WHEN (row_values).is_active AND NOT :is_leaving THEN 'added' ELSE 'removed' END, source, credential, sku,
           CASE WHEN :is_leaving THEN ingest.describe_removal(row_values) ELSE row_values END
    FROM (SELECT * FROM ingest.list_shown() WHERE source = :source OFFSET 0) AS shown
    JOIN ingest.partition USING (source, kind, credential)
    RETURNING change_id
)
UPDATE ingest.change_head SET last_change_id = (SELECT max(change_id) FROM told) WHERE EXISTS (TABLE told);
