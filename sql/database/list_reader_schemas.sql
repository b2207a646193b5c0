SELECT nspname FROM pg_namespace WHERE nspowner = to_regrole('ingest_reader') ORDER BY nspname;
