-- What an on-call engineer needs: progress, pauses, failures and alerts.

-- A new cron starts the watch anew, as its earlier times were never asked for.
ALTER TABLE ingest.scope ADD watched_cron text;

ALTER TABLE ingest.sweep
    ADD waiting_for text,
    -- The rate is that of the last run, so time spent stopped does not count.
    ADD run_started_at timestamptz NOT NULL DEFAULT now(),
    ADD records_before_run bigint NOT NULL DEFAULT 0;

ALTER TABLE ingest.request_budget
    ADD requests bigint NOT NULL DEFAULT 1,
    ADD waited interval NOT NULL DEFAULT '0',
    ADD pauses bigint NOT NULL DEFAULT 0;

ALTER TABLE ingest.marking_inbox ADD arrived_at timestamptz NOT NULL DEFAULT now();

-- The subject is a source's name, or `marking codes`. The row outlives its pause, to say when that ended.
CREATE TABLE ingest.pause (
    subject text PRIMARY KEY,
    is_paused boolean NOT NULL,
    changed_at timestamptz NOT NULL DEFAULT now()
);

-- What last went wrong, until it goes right. It outlives retries, so that one incident stays one.
CREATE TABLE ingest.failure (
    subject text NOT NULL,
    kind text NOT NULL CHECK (kind IN ('error', 'rejection', 'check')),
    message text NOT NULL,
    failed_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (subject, kind)
);

CREATE TABLE ingest.monitor (
    is_only_row boolean PRIMARY KEY DEFAULT true CHECK (is_only_row),
    -- The last tick of the watch_freshness sensor.
    ticked_at timestamptz,
    -- The open incidents, and the messages not yet delivered.
    alerts jsonb NOT NULL DEFAULT jsonb_build_object()
);
INSERT INTO ingest.monitor DEFAULT VALUES;

CREATE OR REPLACE VIEW ingest.sweeps AS
SELECT w.sweep_id, s.source, s.credential, s.kind, live.state,
       w.is_full, w.run_id, w.stale_threshold_seconds, w.started_at, w.updated_at, w.finished_at, w.not_before,
       w.message, w.restart_reason, w.resumes, w.resumed_from, w.pages, w.records, w.expected_records,
       w.added, w.changed, w.retired, w.quarantined, w.duplicates, w.total_change, w.watermark,
       CASE live.state WHEN 'running' THEN w.waiting_for WHEN 'paused' THEN w.message END AS waiting_for,
       live.records_per_second,
       CASE WHEN live.state = 'running' AND w.expected_records > w.records
            THEN (w.expected_records - w.records) / live.records_per_second END AS eta_seconds
FROM ingest.sweep w
JOIN ingest.scope s USING (scope_id)
CROSS JOIN LATERAL (
    -- A run that was killed had no chance to say so.
    SELECT CASE WHEN w.state = 'running' AND w.scope_id NOT IN (SELECT scope_id FROM ingest.scope_locks())
                THEN 'interrupted' ELSE w.state END AS state,
           nullif(w.records - w.records_before_run, 0)
               / greatest(extract(epoch FROM w.updated_at - w.run_started_at)::float8, 0.001) AS records_per_second
) AS live;

COMMENT ON COLUMN ingest.sweeps.waiting_for IS 'What holds up the next page; null if nothing has for a second.';
COMMENT ON COLUMN ingest.sweeps.records_per_second IS 'The speed of the last run; null until it saves a record.';
COMMENT ON COLUMN ingest.sweeps.eta_seconds IS 'How long the rest should take at that speed; null if unknown.';
