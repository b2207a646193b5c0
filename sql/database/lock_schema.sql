-- Let one process at a time change a schema. Held until the transaction ends.
-- 1768843109 is "inge", which sets our advisory locks apart; partitions use the numbers from 1.
SELECT pg_advisory_xact_lock(1768843109, 0);
