"""These modules bring an entity set up to date with its feeds, settings and decisions."""
