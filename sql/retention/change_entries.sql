-- What the view no longer shows.
DELETE FROM ingest.change_entry
WHERE ctid >= CAST(:first AS tid) AND ctid < CAST(:end AS tid)
  AND change_id <= (SELECT expired_change_id FROM ingest.change_head);
