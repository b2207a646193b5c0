INSERT INTO ingest.marking_inbox (code) SELECT unnest(CAST(:codes AS text[]));
