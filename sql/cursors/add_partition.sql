-- NOT EXISTS saves a sequence number, which ON CONFLICT alone would burn on every call.
INSERT INTO ingest.partition (source, kind, credential)
SELECT :source, :kind, :credential
WHERE NOT EXISTS (SELECT FROM ingest.partition WHERE (source, kind, credential) = (:source, :kind, :credential))
ON CONFLICT DO NOTHING;
