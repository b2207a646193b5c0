DO $$
BEGIN
    IF to_regrole('ingest_reader') IS NOT NULL THEN
        REVOKE ALL ON ALL TABLES IN SCHEMA ingest FROM ingest_reader;
        REVOKE ALL ON SCHEMA ingest FROM ingest_reader;
        BEGIN
            DROP ROLE ingest_reader;
        EXCEPTION WHEN dependent_objects_still_exist THEN
            -- What it has built stays, under its name: as ours, its views would read with our rights.
            -- It may still sign in only if another database on this server has let it in.
            IF NOT EXISTS (
                SELECT FROM pg_shdepend JOIN pg_database d ON d.oid = dbid
                WHERE refobjid = to_regrole('ingest_reader') AND deptype = 'a' AND d.datname <> current_database()
            ) THEN
                ALTER ROLE ingest_reader NOLOGIN;
            END IF;
        END;
    END IF;
END
$$;
