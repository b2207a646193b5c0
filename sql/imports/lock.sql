-- See share_lock.
SELECT pg_advisory_xact_lock(hashtextextended('ingest: imports', 0));
