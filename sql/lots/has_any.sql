SELECT EXISTS (SELECT FROM ingest.sweep_lots WHERE sweep_id = :sweep_id);
