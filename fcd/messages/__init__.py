"""The master data message has a model and a schema, and is read and written as XML."""
