-- How often the partition's cursor has expired in the last day, with no sweep completed since.
SELECT count(*)
FROM ingest.sweep w
JOIN ingest.partition s USING (partition_id)
WHERE partition_id = :partition_id AND w.state = 'expired'
  AND w.finished_at > greatest(now() - interval '1 day', s.confirmed_at);
