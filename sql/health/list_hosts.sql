SELECT host, requests, CAST(extract(epoch FROM waited) AS float8) AS waited_seconds, pauses FROM ingest.request_budget;
