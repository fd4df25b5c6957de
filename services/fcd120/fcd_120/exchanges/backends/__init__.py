"""Sends events to other OpenLineage backends. Nothing waits for them, and nothing is lost."""
