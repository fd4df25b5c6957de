"""Stored records are shown to people with their sensitive values masked."""
