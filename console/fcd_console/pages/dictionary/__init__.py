"""The dictionary's pages take terms and identifiers in the query, since those may hold `/`."""
