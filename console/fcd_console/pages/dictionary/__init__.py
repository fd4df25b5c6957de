"""These pages show the dictionary. Terms and identifiers may hold `/`, so they go in the query."""
