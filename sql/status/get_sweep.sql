SELECT to_jsonb(sweeps) FROM ingest.sweeps WHERE sweep_id = :sweep_id;
