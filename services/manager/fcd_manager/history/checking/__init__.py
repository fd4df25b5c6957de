"""These modules check stored records again, and compare new records with stored ones."""
