"""Events go on to other OpenLineage backends. Nothing waits for those, and nothing is lost."""
