"""The servers share these parts: the bus, storage, web helpers, the runner and the scheduler."""
