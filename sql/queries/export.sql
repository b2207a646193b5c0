-- name: begin_reading
-- A user's condition may name the views plainly, and can change nothing.
SELECT set_config('search_path', 'ingest', true), set_config('transaction_read_only', 'on', true);

-- name: list_columns
-- The columns of every view that users may read.
SELECT table_name, column_name, data_type,
       col_description(format('ingest.%I', table_name)::regclass, ordinal_position::integer) AS description
FROM information_schema.columns
JOIN information_schema.views USING (table_catalog, table_schema, table_name)
WHERE table_schema = 'ingest'
ORDER BY table_name, ordinal_position;
