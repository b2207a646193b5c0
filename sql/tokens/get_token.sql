SELECT value, extract(epoch FROM expires_at - now())::float8
FROM ingest.token
WHERE account = :account AND value IS NOT NULL AND (expires_at IS NULL OR expires_at > now());
