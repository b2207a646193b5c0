SELECT to_jsonb(sweeps) FROM ingest.sweeps
WHERE (source, kind, credential) = (:source, :kind, :credential) AND finished_at IS NULL;
