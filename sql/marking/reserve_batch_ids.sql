SELECT nextval(pg_get_serial_sequence('ingest.marking_batch', 'batch_id')) FROM generate_series(1, :count);
