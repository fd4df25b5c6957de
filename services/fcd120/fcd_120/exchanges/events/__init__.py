"""Exchanges and checks become OpenLineage events, without a database, bus or client library."""
