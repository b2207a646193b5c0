SELECT seen_ids FROM ingest.sweep_page WHERE sweep_id = :sweep_id;
