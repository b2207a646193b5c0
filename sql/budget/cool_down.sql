-- A longer cool-down that is already under way stands.
UPDATE ingest.request_budget
SET paused_until = now() + make_interval(secs => :seconds), pause_reason = :reason, pauses = pauses + 1
WHERE host = :host AND paused_until < now() + make_interval(secs => :seconds);
