"""History's storage writes and reads revisions, their values, cases and rulings."""
