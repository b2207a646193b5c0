DO $$
BEGIN
    IF to_regrole('ingest_reader') IS NOT NULL THEN
        REVOKE ALL ON ALL TABLES IN SCHEMA ingest FROM ingest_reader;
        REVOKE ALL ON SCHEMA ingest FROM ingest_reader;
        DROP ROLE ingest_reader;
    END IF;
END
$$;
