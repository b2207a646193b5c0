COPY ingest.marking_code (code_id, batch_id, cis) FROM STDIN;
