"""Exchanges are the firewall's own traffic as lineage, which also goes on to other backends.

The manager tells `store` of each message that ends, which keeps it as one row. `events` makes the
OpenLineage events of a row, for the graph (`to_graph`) and for other servers (`backends`).

Each feed is a job of its name. It reads its messages' sources, or else the data set `FEED.sent`,
and writes `FEED.delivered` and `FEED.quarantined`.
"""
