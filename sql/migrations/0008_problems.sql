-- Each problem gets one stored state, and the facts behind it say who, when and in which run.

ALTER TABLE ingest.pause ADD paused_by text, ADD reason text;

ALTER TABLE ingest.failure
    ADD first_failed_at timestamptz NOT NULL DEFAULT now(),
    ADD times integer NOT NULL DEFAULT 1,
    ADD run_id text,
    -- Rows of a table that explains it.
    ADD details json NOT NULL DEFAULT json_build_array(),
    -- A salt and a slow hash of the secret that was rejected. Null lets it be tried once more.
    ADD seal bytea;
UPDATE ingest.failure SET first_failed_at = failed_at;

-- A cron time that had passed unanswered when the schedule was changed. It counts until a sweep completes.
ALTER TABLE ingest.partition ADD owed_since timestamptz;
-- It had a running schedule, and now has none.
ALTER TABLE ingest.partition ADD is_schedule_off boolean NOT NULL DEFAULT false;

-- When a person last asked for the codes to be tried at once. Runs that failed before it cause no backoff.
ALTER TABLE ingest.monitor ADD codes_retried_at timestamptz;

-- How fast each run is checking codes, for the backlog's ETA.
CREATE UNLOGGED TABLE ingest.marking_speed (
    run_id text PRIMARY KEY,
    codes_per_second float8 NOT NULL,
    noted_at timestamptz NOT NULL DEFAULT now()
);

-- One row for each kind of problem and subject: the open problem, or else the last one that ended.
-- The columns are the fields of Problem, in operations/problems/model.py, which describes them.
CREATE TABLE ingest.problem (
    kind text NOT NULL,
    subject text NOT NULL,
    severity text NOT NULL DEFAULT 'error' CHECK (severity IN ('error', 'warning', 'notice')),
    title text NOT NULL,
    cause text NOT NULL DEFAULT '',
    remedy text NOT NULL DEFAULT '',
    since timestamptz NOT NULL,
    last_error text,
    run_id text,
    sweep_id bigint,
    assets text[] NOT NULL DEFAULT '{}',
    check_name text,
    path text NOT NULL DEFAULT '/',
    job jsonb,
    figure bigint NOT NULL DEFAULT 0,
    details json NOT NULL DEFAULT json_build_array(),
    alerting text NOT NULL DEFAULT 'at once',
    muted_because text,
    gravity bigint NOT NULL DEFAULT 0,
    ending jsonb,
    PRIMARY KEY (kind, subject)
);

-- An incident that people were told of is now keyed by its problem's kind and subject, and goes on as that problem.
UPDATE ingest.monitor
SET alerts = jsonb_set(alerts, '{incidents}', (
    SELECT coalesce(jsonb_object_agg(
        CASE key
            WHEN 'stale codes' THEN 'codes_stale marking codes'
            WHEN 'vanished codes' THEN 'codes_vanished marking codes'
            WHEN 'failed codes' THEN 'codes_failed marking codes'
            WHEN 'rejected the marking registry' THEN 'registry_rejected marking codes'
            ELSE key
        END,
        value - 'is_grave' || jsonb_build_object('gravity', CAST(value @> '{"is_grave": true}' AS integer))
    ), '{}')
    FROM jsonb_each(alerts -> 'incidents')
))
WHERE alerts -> 'incidents' IS NOT NULL;

INSERT INTO ingest.problem (kind, subject, title, since)
SELECT split_part(key, ' ', 1), substr(key, strpos(key, ' ') + 1), value ->> 'title',
       to_timestamp(CAST(value ->> 'opened_at' AS float8))
FROM ingest.monitor, jsonb_each(alerts -> 'incidents');

CREATE VIEW ingest.problems AS
SELECT kind, subject, severity, title, cause, remedy, since, last_error, run_id
FROM ingest.problem
WHERE ending IS NULL;

COMMENT ON VIEW ingest.problems IS 'One row per problem that is open now. The checks, the alerts and the status page show these.';
COMMENT ON COLUMN ingest.problems.kind IS 'The kind of problem, such as stale or held.';
COMMENT ON COLUMN ingest.problems.subject IS 'What has it: a partition, a source, a source and credential, or marking codes.';
COMMENT ON COLUMN ingest.problems.severity IS 'error or warning, which fail a check; or notice, which does not.';
COMMENT ON COLUMN ingest.problems.title IS 'The problem in one line.';
COMMENT ON COLUMN ingest.problems.cause IS 'What happened.';
COMMENT ON COLUMN ingest.problems.remedy IS 'What to do, with the job or command that does it.';
COMMENT ON COLUMN ingest.problems.since IS 'When it began.';
COMMENT ON COLUMN ingest.problems.last_error IS 'The last error that bears on it; null if there was none.';
COMMENT ON COLUMN ingest.problems.run_id IS 'The Dagster run that shows it; null if there is none.';
