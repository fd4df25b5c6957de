"""A grid is what delimited text and sheets have in common: rows of cells under a header."""
