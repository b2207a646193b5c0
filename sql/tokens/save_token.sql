-- Also drops the token that this credential earned with an earlier password.
WITH superseded AS (
    DELETE FROM ingest.token WHERE (source, credential) = (:source, :credential) AND account <> :account
)
UPDATE ingest.token
SET value = :value, expires_at = now() + make_interval(secs => :lifetime_seconds), attempted_at = now()
WHERE account = :account;
