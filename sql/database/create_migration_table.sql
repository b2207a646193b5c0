-- Call with the schema lock held.
DO $$
BEGIN
    -- IF NOT EXISTS would need the right to create schemas even where an administrator has made this one.
    IF to_regnamespace('ingest') IS NULL THEN
        CREATE SCHEMA ingest;
    END IF;
    CREATE TABLE IF NOT EXISTS ingest.schema_migration (
        version integer PRIMARY KEY,
        applied_at timestamptz NOT NULL DEFAULT now()
    );
END
$$;
