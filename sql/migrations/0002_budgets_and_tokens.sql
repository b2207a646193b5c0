-- What all processes share when they talk to a supplier.

CREATE TABLE ingest.request_budget (
    host text PRIMARY KEY,
    last_slot_at timestamptz NOT NULL,
    -- The time between requests at the lowest rate in use.
    gap interval NOT NULL,
    gap_expires_at timestamptz NOT NULL,
    paused_until timestamptz NOT NULL DEFAULT '-infinity',
    pause_reason text
) WITH (fillfactor = 10);

CREATE TABLE ingest.token (
    -- A slow hash of the base URL, the auth settings and the credential's values.
    account text PRIMARY KEY,
    source text NOT NULL,
    credential text NOT NULL,
    value text,
    expires_at timestamptz,
    attempted_at timestamptz NOT NULL
);
COMMENT ON TABLE ingest.token IS 'Suppliers'' session tokens, in plain text. Grant it to nobody.';
-- An administrator's default privileges must not expose it by accident.
DO $$
DECLARE
    reader text;
BEGIN
    FOR reader IN
        SELECT DISTINCT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END
        FROM pg_class, aclexplode(relacl)
        WHERE oid = 'ingest.token'::regclass AND grantee <> relowner
    LOOP
        EXECUTE format('REVOKE ALL ON ingest.token FROM %s', reader);
    END LOOP;
END
$$;
