-- If the source comes back, nothing that it was told before may pass for known. A watermark counts only
-- under the settings that it was made with, so the next sweep is a full one.
WITH partitions AS (
    UPDATE ingest.partition SET confirmed_at = NULL, complete_stock = NULL WHERE source = :source RETURNING partition_id
)
UPDATE ingest.sweep SET settings = settings || jsonb_build_object('removed', '')
WHERE sweep_id IN (SELECT max(sweep_id) FROM ingest.sweep JOIN partitions USING (partition_id) GROUP BY partition_id);
