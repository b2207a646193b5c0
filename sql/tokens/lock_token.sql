-- Held while one worker signs in. The others then find its token. The number is next to that of the partitions' locks.
SELECT set_config('idle_in_transaction_session_timeout', :timeout, true),
       pg_advisory_xact_lock(1768843110, hashtext(:account));
