COPY ingest.marking_code (batch_id, cis) FROM STDIN;
