-- Records that the supplier has long stopped sending. Those that a failing check points at stay.
DELETE FROM ingest.quarantined_record
WHERE ctid >= CAST(:first AS tid) AND ctid < CAST(:end AS tid) AND last_seen_at < now() - :days * interval '1 day'
  AND sweep_id NOT IN (SELECT max(sweep_id) FROM ingest.sweep WHERE state = 'complete' GROUP BY partition_id);
