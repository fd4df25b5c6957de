"""The lineage pages show the graph, runs, stitches, concepts and impact."""
