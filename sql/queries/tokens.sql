-- name: claim_sign_in
-- Record an attempt to sign in, drop the stored token, and return 0. Or change nothing, and return the seconds
-- until an attempt is allowed. Call with the token's lock held.
WITH claimed AS (
    INSERT INTO ingest.token AS token (account, source, credential, attempted_at)
    VALUES (:account, :source, :credential, now())
    ON CONFLICT (account) DO UPDATE SET value = NULL, attempted_at = now()
    WHERE token.attempted_at + make_interval(secs => :interval_seconds) <= now()
    RETURNING 0 AS seconds
)
SELECT coalesce(
    (SELECT seconds FROM claimed),
    (SELECT :interval_seconds - extract(epoch FROM now() - attempted_at) FROM ingest.token WHERE account = :account)
);

-- name: get_token
SELECT value, extract(epoch FROM expires_at - now())::float8
FROM ingest.token
WHERE account = :account AND value IS NOT NULL AND (expires_at IS NULL OR expires_at > now());

-- name: lock_token
-- Held while one worker signs in. The others then find its token. The number is next to that of the partitions' locks.
SELECT set_config('idle_in_transaction_session_timeout', :timeout, true),
       pg_advisory_xact_lock(1768843110, hashtext(:account));

-- name: save_token
-- Also drops the token that this credential earned with an earlier password.
WITH superseded AS (
    DELETE FROM ingest.token WHERE (source, credential) = (:source, :credential) AND account <> :account
)
UPDATE ingest.token
SET value = :value, expires_at = now() + make_interval(secs => :lifetime_seconds), attempted_at = now()
WHERE account = :account;
