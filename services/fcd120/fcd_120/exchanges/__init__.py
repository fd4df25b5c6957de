"""The firewall's own traffic as lineage, and the way out to other backends.

The manager queues each message that ends, and `store.store` takes them in batches, as one row each.
A server does so every two seconds. A command or a page that must see them at once first calls
`fcd_manager.completed.hand_over(manager)`, which costs one query when nothing waits.
`fcd_app.lineage.catch_up(manager)` also enters them in the graph, and raises jobs' alerts.

Each feed is a job of its name, in the namespace `fcd`. It reads its messages' sources, or else the
data set `FEED.sent`, and writes `FEED.delivered` and `FEED.quarantined`; see `names`. A message's
run is `names.run_id(message_id)`. `events` makes the OpenLineage events of a row, for the graph
(`entering`) and for other backends (`outbox`).

- `traffic.traffic(session, caller, since=None)` gives a `Traffic` for each feed that has carried
  records: its two applications, its concepts, when each was last seen, and the levels measured.
- `impact.impact(session, caller, Question(message=...), fcd_manager.completed.DELIVERIES)` gives
  an `Impact`: the applications that received the data, and the data sets and jobs downstream. A
  `choice.Question` may also name a feed, a sender, a data set, or rules and their version.
- `listing.list_exchanges` takes the same, and a `Paging`, and gives the messages one by one.
"""
