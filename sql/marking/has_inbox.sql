SELECT EXISTS (SELECT FROM ingest.marking_inbox);
