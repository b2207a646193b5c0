-- Record an attempt to sign in and return 0, or return the seconds until one is allowed.
-- Either way the stored token is spent. Call with the token's lock held.
INSERT INTO ingest.token AS token (account, source, credential, attempted_at)
VALUES (:account, :source, :credential, now())
ON CONFLICT (account) DO UPDATE
SET value = NULL,
    attempted_at = CASE
        WHEN token.attempted_at + make_interval(secs => :interval_seconds) <= now() THEN now() ELSE token.attempted_at
    END
RETURNING CASE WHEN attempted_at = now() THEN 0 ELSE :interval_seconds - extract(epoch FROM now() - attempted_at) END;
