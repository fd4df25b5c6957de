"""Operational lineage: OpenLineage events, and the graph of data sets, jobs and columns."""
