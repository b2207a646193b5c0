"""The Dagster side of operations: checks, the sensor that alerts, and the nightly pruning."""
