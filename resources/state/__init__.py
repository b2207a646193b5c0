"""What connectors share through PostgreSQL: the request budget, tokens, and the stored catalog."""
