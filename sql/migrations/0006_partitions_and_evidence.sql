-- The tables take the word that the UI uses, "partition". Each sweep says how sure it is of having everything.

ALTER TABLE ingest.scope RENAME TO partition;
ALTER SEQUENCE ingest.scope_scope_id_seq RENAME TO partition_partition_id_seq;
ALTER TABLE ingest.partition RENAME scope_id TO partition_id;
ALTER TABLE ingest.sweep RENAME scope_id TO partition_id;
ALTER TABLE ingest.quarantined_record RENAME scope_id TO partition_id;
ALTER TABLE ingest.product_row RENAME scope_id TO partition_id;
ALTER TABLE ingest.price_row RENAME scope_id TO partition_id;
ALTER TABLE ingest.stock_row RENAME scope_id TO partition_id;
ALTER INDEX ingest.scope_pkey RENAME TO partition_pkey;
ALTER INDEX ingest.scope_source_kind_credential_key RENAME TO partition_source_kind_credential_key;
ALTER INDEX ingest.sweep_by_scope RENAME TO sweep_by_partition;
ALTER INDEX ingest.one_unfinished_sweep_per_scope RENAME TO one_unfinished_sweep_per_partition;
ALTER TABLE ingest.partition RENAME CONSTRAINT scope_kind_check TO partition_kind_check;
ALTER TABLE ingest.sweep RENAME CONSTRAINT sweep_scope_id_fkey TO sweep_partition_id_fkey;
ALTER TABLE ingest.quarantined_record
    RENAME CONSTRAINT quarantined_record_scope_id_fkey TO quarantined_record_partition_id_fkey;

-- Who holds each partition's advisory lock. A holder names its connection after its run.
CREATE FUNCTION ingest.partition_locks() RETURNS TABLE (partition_id integer, pid integer, run_id text)
LANGUAGE sql ROWS 10 AS $$
    SELECT l.objid::integer, l.pid, a.application_name
    FROM pg_locks l
    JOIN pg_stat_activity a USING (pid)
    WHERE l.locktype = 'advisory' AND l.granted AND l.classid = 1768843109 AND l.objsubid = 2
      AND l.database = (SELECT oid FROM pg_database WHERE datname = current_database())
$$;

ALTER TABLE ingest.sweep
    ADD shortfall text,
    ADD caveat text,
    ADD skipped_parents bigint NOT NULL DEFAULT 0,
    -- What the supplier's figures have shown so far. Null once the sweep has ended.
    ADD evidence jsonb,
    -- These three are unknown for the sweeps that are already there, so the defaults come after.
    ADD missing bigint,
    ADD active_seconds float8,
    ADD counts jsonb;
ALTER TABLE ingest.sweep ALTER active_seconds SET DEFAULT 0, ALTER counts SET DEFAULT jsonb_build_object();

CREATE OR REPLACE VIEW ingest.sweeps AS
SELECT w.sweep_id, s.source, s.credential, s.kind, live.state,
       w.is_full, w.run_id, w.stale_threshold_seconds, w.started_at, w.updated_at, w.finished_at, w.not_before,
       w.message, w.restart_reason, w.resumes, w.resumed_from, w.pages, w.records, w.expected_records,
       w.added, w.changed, w.retired, w.quarantined, w.duplicates, w.total_change, w.watermark,
       CASE live.state WHEN 'running' THEN w.waiting_for WHEN 'paused' THEN w.message END AS waiting_for,
       live.records_per_second,
       CASE WHEN live.state = 'running' AND w.expected_records > w.records
            THEN (w.expected_records - w.records) / live.records_per_second END AS eta_seconds,
       w.shortfall, w.caveat, w.missing, w.active_seconds, w.counts, w.skipped_parents
FROM ingest.sweep w
JOIN ingest.partition s USING (partition_id)
CROSS JOIN LATERAL (
    -- A run that was killed had no chance to say so.
    SELECT CASE WHEN w.state = 'running' AND w.partition_id NOT IN (SELECT partition_id FROM ingest.partition_locks())
                THEN 'interrupted' ELSE w.state END AS state,
           nullif(w.records - w.records_before_run, 0)
               / greatest(extract(epoch FROM w.updated_at - w.run_started_at)::float8, 0.001) AS records_per_second
) AS live;

DROP FUNCTION ingest.scope_locks();

COMMENT ON COLUMN ingest.sweeps.shortfall IS
    'How the supplier''s own figures show that records were missed; null if they do not. Such a sweep retires nothing.';
COMMENT ON COLUMN ingest.sweeps.caveat IS
    'Why a record may have been missed although no figure shows it; null if the listing was seen to be whole.';
COMMENT ON COLUMN ingest.sweeps.missing IS 'Rows that it lacked for the first time, and left as they were; null until it completes.';
COMMENT ON COLUMN ingest.sweeps.active_seconds IS 'The time that runs spent on its saved pages, without the time that it was stopped.';
COMMENT ON COLUMN ingest.sweeps.counts IS 'added, changed and retired, apart for each of product, price and stock.';
COMMENT ON COLUMN ingest.sweeps.skipped_parents IS 'Parents of for_each that answered 404, and were taken for gone.';
