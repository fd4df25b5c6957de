"""These modules store and read revisions, their values, cases and rulings."""
