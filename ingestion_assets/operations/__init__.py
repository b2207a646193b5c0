"""What Dagster does for the person on call: freshness in the UI, the sensor that alerts, and retention."""
