UPDATE ingest.request_budget SET paused_until = '-infinity' WHERE host = :host;
