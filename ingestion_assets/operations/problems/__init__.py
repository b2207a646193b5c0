"""What is wrong now. It reads the database alone, so it works while Dagster is down."""
