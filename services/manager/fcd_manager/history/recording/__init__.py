"""These modules follow a feed's log, and enter its entries in its history."""
