-- The runs of each partition's newest sweeps. Without them the UI would show the partition as never materialized.
SELECT run_id FROM ingest.sweep WHERE sweep_id IN (SELECT max(sweep_id) FROM ingest.sweep GROUP BY partition_id, state);
