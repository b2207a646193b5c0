-- Forget replayed records, and take them off their sweeps' counts, which the quarantine check reads.
WITH released AS (
    DELETE FROM ingest.quarantined_record WHERE partition_id = :partition_id AND digest = ANY(CAST(:digests AS bigint[]))
    RETURNING sweep_id, digest
)
UPDATE ingest.sweep
SET quarantined = (
    SELECT count(*) FROM ingest.quarantined_record q
    WHERE (q.partition_id, q.sweep_id) = (:partition_id, sweep.sweep_id) AND q.digest NOT IN (SELECT digest FROM released)
)
WHERE sweep_id IN (SELECT sweep_id FROM released);
