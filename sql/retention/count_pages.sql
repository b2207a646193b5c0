SELECT pg_relation_size('ingest.{table}') / CAST(current_setting('block_size') AS integer);
