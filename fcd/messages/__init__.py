"""The master data message: its model, its schema, and XML in and out."""
