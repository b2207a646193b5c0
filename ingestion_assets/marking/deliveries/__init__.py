"""The check at the gate: asks the registry about one import's codes now, and gives each a verdict."""
