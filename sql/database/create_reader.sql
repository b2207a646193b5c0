DO $$
BEGIN
    IF to_regrole('ingest_reader') IS NULL THEN
        CREATE ROLE ingest_reader LOGIN CONNECTION LIMIT 20;
    END IF;
    ALTER ROLE ingest_reader LOGIN;
    ALTER ROLE ingest_reader SET default_transaction_read_only = on;
    ALTER ROLE ingest_reader SET search_path = ingest;
    -- Compiling a query on `changes` would take longer than running it.
    ALTER ROLE ingest_reader SET jit = off;
    -- A forgotten transaction would hold up migrations and vacuum.
    ALTER ROLE ingest_reader SET idle_in_transaction_session_timeout = '10min';
    GRANT USAGE ON SCHEMA ingest TO ingest_reader;
END
$$;
