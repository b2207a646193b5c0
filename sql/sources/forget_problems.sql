-- Those that people were told of stay, so that the next review can tell them of the end.
DELETE FROM ingest.problem
WHERE split_part(subject, '/', 1) = :source
  AND (SELECT alerts -> 'incidents' -> (kind || ' ' || subject) FROM ingest.monitor) IS NULL;
