"""Reads text as a name, a number, a date or an identifier."""
