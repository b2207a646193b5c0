"""PostgreSQL: finding or starting it, migrating it, and the named queries."""
