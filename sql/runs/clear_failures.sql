DELETE FROM ingest.failure WHERE subject = :subject;
