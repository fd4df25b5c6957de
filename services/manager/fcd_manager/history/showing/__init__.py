"""These modules show stored records to people, with sensitive values masked."""
