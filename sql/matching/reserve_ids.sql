SELECT nextval('ingest.match_id') FROM generate_series(1, CAST(:count AS integer));
