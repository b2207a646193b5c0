-- States that ended long ago. A current one has no valid_to. A range of pages needs no index.
DELETE FROM ingest.{table}
WHERE ctid >= CAST(:first AS tid) AND ctid < CAST(:end AS tid) AND valid_to < now() - :days * interval '1 day';
