"""The connectors, one to a module."""
