"""Requests for records, and their answers."""
