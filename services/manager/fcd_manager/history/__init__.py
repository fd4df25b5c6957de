"""Every record's past: its revisions, and what can be learnt from or done to them."""
