"""Checks of stored records, and checks that compare new records with stored ones."""
