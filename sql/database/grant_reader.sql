-- Let the reader see every view, if it has been let into this database. A view reads its tables as their owner.
DO $$
DECLARE
    view_name text;
BEGIN
    IF has_schema_privilege(to_regrole('ingest_reader'), 'ingest', 'USAGE') THEN
        FOR view_name IN SELECT viewname FROM pg_views WHERE schemaname = 'ingest' LOOP
            EXECUTE format('GRANT SELECT ON ingest.%I TO ingest_reader', view_name);
        END LOOP;
    END IF;
END
$$;
