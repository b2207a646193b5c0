WITH forgotten AS (
    DELETE FROM ingest.marking_speed WHERE run_id <> :run_id AND noted_at < now() - interval '1 hour'
)
INSERT INTO ingest.marking_speed (run_id, codes_per_second) VALUES (:run_id, :codes_per_second)
ON CONFLICT (run_id) DO UPDATE SET codes_per_second = excluded.codes_per_second, noted_at = now();
