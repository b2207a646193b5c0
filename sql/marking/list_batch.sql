SELECT cis, code_id, fingerprint, status FROM ingest.marking_code WHERE batch_id = :batch_id;
