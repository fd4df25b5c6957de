"""A sender hands in records or a request as a submission, and must keep to the limits."""
