"""Holds the master data message's model and schema, and reads and writes it as XML."""
