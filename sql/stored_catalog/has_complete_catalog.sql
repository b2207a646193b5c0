SELECT EXISTS (
    SELECT FROM ingest.partition
    WHERE (source, kind, credential) = (:source, 'catalog', :credential) AND confirmed_at IS NOT NULL
);
