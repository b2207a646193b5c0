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
