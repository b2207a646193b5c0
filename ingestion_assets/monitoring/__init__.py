"""How things stand, and who is told. It reads the database alone, so it works while Dagster is down."""
