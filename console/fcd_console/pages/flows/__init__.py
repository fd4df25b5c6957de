"""The flows' pages show concept lineage. Names may hold slashes, so they go in the query."""
