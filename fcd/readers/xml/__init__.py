"""The XML readers take the master data message, known catalogue formats, and any other records."""
