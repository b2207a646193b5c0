DO $$
BEGIN
    -- Only a member may make a schema for a role. A superuser counts as one.
    IF NOT pg_has_role('ingest_reader', 'USAGE') THEN
        GRANT ingest_reader TO CURRENT_USER;
    END IF;
    -- Privileges, and not this setting, keep it from changing what is ours.
    EXECUTE format('ALTER ROLE ingest_reader IN DATABASE %I SET default_transaction_read_only = off', current_database());
END
$$;
