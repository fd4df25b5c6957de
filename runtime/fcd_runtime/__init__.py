"""What the servers share: the bus, storage, web helpers, the runner and the scheduler."""
