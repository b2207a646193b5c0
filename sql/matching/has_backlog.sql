SELECT EXISTS (SELECT FROM ingest.match_backlog);
