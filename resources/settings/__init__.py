"""What settings are built from: the environment, the common keys, and a loaded source."""
