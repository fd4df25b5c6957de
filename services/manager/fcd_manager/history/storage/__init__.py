"""How revisions, their values, cases and rulings are stored and read."""
