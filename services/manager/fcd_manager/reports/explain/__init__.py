"""`fcd explain` tells one record's provenance, value by value."""
