SELECT scope_id FROM ingest.scope WHERE (source, kind, credential) = (:source, :kind, :credential);
