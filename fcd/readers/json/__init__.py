"""The JSON reader reads JSON and JSON Lines."""
