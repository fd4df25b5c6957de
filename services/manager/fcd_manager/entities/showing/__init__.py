"""These modules show entities to a caller, with what is sensitive masked."""
