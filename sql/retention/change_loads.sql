-- What the view no longer shows.
DELETE FROM ingest.change_load
WHERE ctid >= CAST(:first AS tid) AND ctid < CAST(:end AS tid)
  AND lower(row_ids) + shift <= (SELECT expired_change_id FROM ingest.change_head);
