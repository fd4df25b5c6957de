"""A steward's decision on a value becomes a fix in the feed's rules, after a trial."""
