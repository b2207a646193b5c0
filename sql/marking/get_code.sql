SELECT record_status, checked_at, error FROM ingest.marking_codes WHERE cis = :cis;
