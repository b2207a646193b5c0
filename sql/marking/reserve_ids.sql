-- For each new batch, its id and the first of 1000 ids for its codes.
SELECT nextval(pg_get_serial_sequence('ingest.marking_batch', 'batch_id')) AS batch_id,
       nextval(pg_get_serial_sequence('ingest.marking_code', 'code_id')) AS first_code_id
FROM generate_series(1, :count);
