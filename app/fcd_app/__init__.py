"""The `fcd` command: the only place that wires the services together."""
