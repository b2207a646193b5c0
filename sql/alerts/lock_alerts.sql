-- Held until the session ends, so that only one process sends each message.
SELECT pg_try_advisory_lock(1768843112, 0);
