"""The `Connector`, and a folder for each one that ships."""
