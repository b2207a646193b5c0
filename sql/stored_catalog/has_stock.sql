SELECT EXISTS (SELECT FROM ingest.stock WHERE (source, credential, warehouse) = (:source, :credential, :warehouse));
