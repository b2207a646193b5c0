DO $$
BEGIN
    IF to_regrole('ingest_reader') IS NOT NULL THEN
        REVOKE ALL ON ALL TABLES IN SCHEMA ingest FROM ingest_reader;
        REVOKE ALL ON SCHEMA ingest FROM ingest_reader;
        BEGIN
            DROP ROLE ingest_reader;
        EXCEPTION WHEN dependent_objects_still_exist THEN
            NULL;  -- Another database on this server has let it in.
        END;
    END IF;
END
$$;
