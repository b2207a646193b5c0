SELECT EXISTS (SELECT FROM ingest.match_backlog WHERE first_id = 0);
