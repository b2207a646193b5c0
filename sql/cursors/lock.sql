-- Held until the session ends. The short wait outlasts the session of a run that was just killed.
SELECT set_config('lock_timeout', '1500', true), pg_advisory_lock(1768843109, CAST(:partition_id AS integer));
