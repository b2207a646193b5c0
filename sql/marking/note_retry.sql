-- A person wants the registry asked now: the sensors' backoff ends, and a rejected secret gets one more try.
WITH unsealed AS (
    UPDATE ingest.failure SET seal = NULL WHERE subject = :subject
)
UPDATE ingest.monitor SET codes_retried_at = now();
