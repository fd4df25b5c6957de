"""From what a sender hands in to an entry of a feed's log."""
