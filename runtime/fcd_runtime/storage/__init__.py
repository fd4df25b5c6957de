"""Servers keep things in the database and in the blob store."""
