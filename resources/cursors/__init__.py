"""Where a sweep stands, how it moves on, and who may move it."""
