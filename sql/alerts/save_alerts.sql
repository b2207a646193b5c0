UPDATE ingest.monitor SET alerts = CAST(:alerts AS jsonb) WHERE alerts <> CAST(:alerts AS jsonb);
