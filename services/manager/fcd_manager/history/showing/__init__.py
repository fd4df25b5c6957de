"""Stored records as people read them, with sensitive values masked."""
