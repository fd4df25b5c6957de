"""Finds the records in a nested document, be it XML or JSON."""
