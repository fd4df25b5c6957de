"""Checking judges stored records again, and compares new records with stored ones."""
