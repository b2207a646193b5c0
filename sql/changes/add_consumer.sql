-- NOT EXISTS spares it from waiting for a run that holds the row.
INSERT INTO ingest.change_consumer (name)
SELECT :name WHERE NOT EXISTS (SELECT FROM ingest.change_consumer WHERE name = :name)
ON CONFLICT DO NOTHING;
