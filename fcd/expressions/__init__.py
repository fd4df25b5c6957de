"""From terms and SQL to Polars expressions."""
