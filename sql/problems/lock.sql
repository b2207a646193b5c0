-- Reviews take turns, so that an older look at the facts cannot undo a newer one. A frozen reviewer loses its turn.
SELECT set_config('idle_in_transaction_session_timeout', '20s', true), pg_advisory_xact_lock(1768843112, 1);
