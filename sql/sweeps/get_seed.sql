-- The last completed sweep's watermark, unless a full sweep is due: by age, because the settings
-- have changed, or because a sweep has been given up since.
SELECT last.watermark
FROM (
    SELECT * FROM ingest.sweep WHERE partition_id = :partition_id AND finished_at IS NOT NULL ORDER BY sweep_id DESC LIMIT 1
) AS last
WHERE last.state = 'complete'
  AND last.settings = CAST(:settings AS jsonb)
  AND EXISTS (
      SELECT FROM ingest.sweep
      WHERE partition_id = :partition_id AND state = 'complete' AND is_full
        AND started_at > now() - :full_every_days * interval '1 day'
  );
