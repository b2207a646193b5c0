SELECT pg_get_viewdef(CAST('ingest.' || :view AS regclass));
