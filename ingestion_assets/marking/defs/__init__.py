"""The Dagster side of marking codes: assets, jobs and sensors."""
