"""Reads XML: the master data message, known catalogue formats, and any other records."""
