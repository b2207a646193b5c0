SELECT extract(epoch FROM paused_until - now())::float8, pause_reason
FROM ingest.request_budget
WHERE host = :host AND paused_until > now();
