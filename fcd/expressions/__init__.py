"""Turns terms and SQL into Polars expressions."""
