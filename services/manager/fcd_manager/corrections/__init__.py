"""The receiver's table is mended after a rejection, held removals or a change of keys."""
