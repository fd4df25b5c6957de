"""Entries that mend the receiver's table after a rejection, held removals or a change of keys."""
