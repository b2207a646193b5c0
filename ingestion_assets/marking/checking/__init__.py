"""Asks the registry about codes: the queue, and the workers that empty it."""
