-- Importers take turns, a chunk at a time, so that each batch's size is the number of codes that it really got.
SELECT pg_advisory_xact_lock(1768843111, 0);
