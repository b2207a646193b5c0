"""How each partition stands, read from the database alone."""
