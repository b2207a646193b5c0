-- How often the scope's cursor has expired in the last day, with no sweep completed since.
SELECT count(*)
FROM ingest.sweep w
JOIN ingest.scope s USING (scope_id)
WHERE scope_id = :scope_id AND w.state = 'expired'
  AND w.finished_at > greatest(now() - interval '1 day', s.confirmed_at);
