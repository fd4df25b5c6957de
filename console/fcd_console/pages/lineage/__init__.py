"""These pages show operational lineage: the graph, runs, stitches, concepts and impact."""
