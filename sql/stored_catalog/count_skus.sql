SELECT count(*) FROM ingest.products WHERE (source, credential) = (:source, :credential) AND is_active;
