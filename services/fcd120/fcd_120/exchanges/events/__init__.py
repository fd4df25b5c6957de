"""Makes OpenLineage events of exchanges and checks, without a database, bus or client library."""
