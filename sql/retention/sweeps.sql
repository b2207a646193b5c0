-- A partition's newest sweep of each sort stays, however old: freshness and the next watermark rest on those.
DELETE FROM ingest.sweep
WHERE ctid >= CAST(:first AS tid) AND ctid < CAST(:end AS tid) AND finished_at < now() - :days * interval '1 day'
  AND sweep_id NOT IN (SELECT max(sweep_id) FROM ingest.sweep GROUP BY partition_id, state, is_full);
