"""What the assets and sensors of both jobs need of Dagster."""
