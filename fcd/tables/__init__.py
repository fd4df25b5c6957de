"""A table holds records as text, in batches. Every reader gives one, and scoring takes it."""
