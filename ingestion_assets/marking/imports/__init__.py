"""Takes codes from files and from the inbox."""
