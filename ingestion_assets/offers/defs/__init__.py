"""The Dagster side of offers: assets and their sensor."""
