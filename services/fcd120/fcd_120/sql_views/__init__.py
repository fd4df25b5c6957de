"""Lineage inside a database: from the definitions of views, and from one of their rows."""
