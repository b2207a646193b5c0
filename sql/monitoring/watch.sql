-- Start or stop judging a scope's freshness, as its schedule goes on or off.
UPDATE ingest.scope SET watched_since = CASE WHEN :is_on THEN now() END
WHERE scope_id = :scope_id AND (watched_since IS NOT NULL) <> :is_on;
