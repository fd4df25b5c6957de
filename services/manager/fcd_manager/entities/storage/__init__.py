"""These modules read and write what an entity set stores."""
