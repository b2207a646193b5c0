-- Call with the schema lock held. Dagster makes its own tables in here.
DO $$
BEGIN
    IF to_regnamespace('dagster') IS NULL THEN
        CREATE SCHEMA dagster;
    END IF;
END
$$;
