"""Messages as stewards see them: the list, the way of each, and those that got stuck."""
