"""What the routes of all owners share: their parameters, and what an error means over HTTP."""
