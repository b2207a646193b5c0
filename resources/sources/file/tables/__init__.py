"""Price lists that are tables: where the header is, which rows are products, and what their cells mean."""
