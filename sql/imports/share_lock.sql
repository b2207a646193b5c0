-- Importers share it, and an undo waits to hold it alone. So no code is deleted while an import is counting on it.
SELECT pg_advisory_xact_lock_shared(hashtextextended('ingest: imports', 0));
