"""Looking up offers, and keeping their matches current."""
