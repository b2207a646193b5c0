"""How the outside is reached: the config, PostgreSQL and the suppliers. Internal."""
