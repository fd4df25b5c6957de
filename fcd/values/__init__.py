"""Text is read as a name, a number, a date or an identifier."""
