"""What receivers and senders get, in the order of each feed's log."""
