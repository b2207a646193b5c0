SELECT partition_id FROM ingest.partition WHERE (source, kind, credential) = (:source, :kind, :credential);
