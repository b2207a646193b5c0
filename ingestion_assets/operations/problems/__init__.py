"""What is wrong now. It reads the database alone, so it works while Dagster is down.

`overview` reads the facts, `rules` find the problems in them, and `review` stores those. The checks, the alerts,
`ingest status`, the status page and the metrics only show what is stored.
"""
