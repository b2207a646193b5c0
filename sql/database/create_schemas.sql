-- An administrator may have made them, for a user who may not. Dagster makes its own tables in the second.
DO $$
BEGIN
    IF to_regnamespace('ingest') IS NULL THEN
        CREATE SCHEMA ingest;
    END IF;
    IF to_regnamespace('dagster') IS NULL THEN
        CREATE SCHEMA dagster;
    END IF;
END
$$;
