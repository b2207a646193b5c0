"""The Chestny ZNAK registry: its True API, and the three ways to a token for it."""
