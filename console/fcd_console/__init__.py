"""The stewards' web pages."""
