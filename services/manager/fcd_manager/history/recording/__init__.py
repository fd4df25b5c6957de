"""Recording follows a feed's log, and enters its entries in its history."""
