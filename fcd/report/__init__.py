"""What a run found: as data, as a page, and as the statements in a RES message."""
