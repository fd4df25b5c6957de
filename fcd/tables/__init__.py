"""Records as text, in batches: what every reader gives and every stage takes."""
