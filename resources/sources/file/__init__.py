"""The `file` connector: a price list that is a spreadsheet, a CSV, an XML feed or JSON."""
