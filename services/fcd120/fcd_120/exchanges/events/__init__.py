"""Exchanges and checks as OpenLineage events. It needs no database, and no client library."""
