"""The pages, and the server that gives them with the probes and the metrics. It needs no Dagster."""
