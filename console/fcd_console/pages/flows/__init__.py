"""These pages show concept flows. Names may hold slashes, so they go in the query."""
