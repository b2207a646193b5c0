-- Those who wait for batches in order to move codes take turns, so that they cannot deadlock.
SELECT pg_advisory_xact_lock(hashtextextended('ingest: moving codes', 0));
