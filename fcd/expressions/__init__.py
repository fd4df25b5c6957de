"""Terms and SQL are turned into Polars expressions."""
