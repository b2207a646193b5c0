SELECT seen_ids FROM ingest.sweep_batch WHERE sweep_id = :sweep_id;
