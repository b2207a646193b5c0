SELECT EXISTS (SELECT FROM pg_tables WHERE schemaname IN ('ingest', 'dagster'));
