"""The one HTTP client that every connector uses."""
