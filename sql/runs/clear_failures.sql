-- A secret that was accepted for one subject is good for the others that share it.
DELETE FROM ingest.failure WHERE subject = :subject OR (kind = 'rejection' AND subject = ANY(CAST(:sharing AS text[])));
