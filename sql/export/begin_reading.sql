-- A user's condition may name the views plainly, and can change nothing.
SELECT set_config('search_path', 'ingest', true), set_config('transaction_read_only', 'on', true);
