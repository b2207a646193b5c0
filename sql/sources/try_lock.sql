-- The lock that a sweep of the partition takes, held until the transaction ends.
SELECT pg_try_advisory_xact_lock(1768843109, CAST(:partition_id AS integer));
