-- Our own sessions look for functions on their search path, so a schema that is or may come on it is never given away.
SELECT (SELECT pg_get_userbyid(nspowner) FROM pg_namespace WHERE nspname = :name) AS owner,
       :name IN ('ingest', 'dagster', 'public', 'information_schema') OR starts_with(:name, 'pg_')
           OR :name IN (SELECT rolname FROM pg_roles WHERE rolname <> 'ingest_reader')
           OR :name = ANY(SELECT btrim(entry, ' "') FROM string_to_table(current_setting('search_path'), ',') AS entry)
           AS is_reserved;
