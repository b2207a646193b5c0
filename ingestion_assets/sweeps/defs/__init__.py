"""The Dagster side of sweeps: assets, jobs, schedules and the sensor."""
