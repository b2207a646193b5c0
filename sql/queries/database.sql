-- The database itself: its migrations, the role for BI tools, and reading views for export.

-- name: configure_session
-- Until a table that is being loaded has statistics, the planner overrates queries that take a millisecond,
-- and would spend seconds on compiling each.
SET jit = off;

-- name: create_migration_table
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

-- name: create_reader
-- The role for BI tools.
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

-- name: has_dagster_tables
-- Dagster makes this one last.
SELECT to_regclass('dagster.job_ticks') IS NOT NULL;

-- name: create_schemas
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

-- name: describe_schema
-- Our own sessions look for functions on their search path, so a schema that is or may come on it is never given away.
SELECT (SELECT pg_get_userbyid(nspowner) FROM pg_namespace WHERE nspname = :name) AS owner,
       :name IN ('ingest', 'dagster', 'public', 'information_schema') OR starts_with(:name, 'pg_')
           OR :name IN (SELECT rolname FROM pg_roles WHERE rolname <> 'ingest_reader')
           OR :name = ANY(SELECT btrim(entry, ' "') FROM string_to_table(current_setting('search_path'), ',') AS entry)
           AS is_reserved;

-- name: describe_server
-- Its major version and its encoding.
SELECT current_setting('server_version_num')::integer / 10000, current_setting('server_encoding');

-- name: drop_reader
-- The role stays if it owns anything, or if another database uses it.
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

-- name: get_version
-- The number of the last migration that was applied.
SELECT coalesce(max(version), 0) FROM ingest.schema_migration;

-- name: grant_reader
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

-- name: has_migration_table
-- A new database has none.
SELECT to_regclass('ingest.schema_migration') IS NOT NULL;

-- name: is_used
-- A backup is restored only where this is false.
SELECT EXISTS (SELECT FROM pg_tables WHERE schemaname IN ('ingest', 'dagster'));

-- name: let_reader_build
-- Let the reader own a schema, as dbt needs.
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

-- name: limit_idling
-- For this transaction alone, so that a frozen process loses its locks.
SELECT set_config('idle_in_transaction_session_timeout', :timeout, true);

-- name: list_reader_schemas
-- The schemas that the reader owns.
SELECT nspname FROM pg_namespace WHERE nspowner = to_regrole('ingest_reader') ORDER BY nspname;

-- name: lock_schema
-- Let one process at a time change a schema. Held until the transaction ends.
-- 1768843109 is "inge", which sets our advisory locks apart; partitions use the numbers from 1.
SELECT pg_advisory_xact_lock(1768843109, 0);

-- name: record_migration
-- In the transaction that applies it.
INSERT INTO ingest.schema_migration (version) VALUES (:version);

-- name: begin_export
-- A user's condition may name the views plainly, and can change nothing.
SELECT set_config('search_path', 'ingest', true), set_config('transaction_read_only', 'on', true);

-- name: use_iso_times
-- For the rest of the transaction.
SELECT set_config('TimeZone', 'UTC', true), set_config('DateStyle', 'ISO', true);

-- name: list_view_columns
-- The columns of every view that users may read.
SELECT table_name, column_name, data_type,
       col_description(format('ingest.%I', table_name)::regclass, ordinal_position::integer) AS description
FROM information_schema.columns
JOIN information_schema.views USING (table_catalog, table_schema, table_name)
WHERE table_schema = 'ingest' AND NOT table_name ^@ '_'
ORDER BY table_name, ordinal_position;
