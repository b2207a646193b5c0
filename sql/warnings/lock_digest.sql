LOCK TABLE ingest.marking_digest IN EXCLUSIVE MODE;
