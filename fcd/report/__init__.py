"""A report says what a run found: as data, as a page, and as statements in a RES message."""
