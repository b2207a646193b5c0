"""Reads xlsx, xls, ods and CSV as rows of cells. A file is known by its content, never by its name."""
