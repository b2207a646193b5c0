SELECT held.cis, (SELECT status FROM ingest.marking_codes WHERE cis = held.cis) AS status
FROM ingest.marking_contents held
WHERE parent = :cis
ORDER BY cis;
