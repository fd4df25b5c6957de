"""A result goes from its feed's log to its receiver in these steps, in the order of the log.

1. `deliverer` follows the log, and puts each result in the inbox, with its `stale` keys.
2. `inbox` leases it to the receiver, through `routes`, until that acknowledges it.
3. `party_results` shows it in the receiver's terms, and `files` writes it as files.

A sender finds its own results in its `outbox`. `deadlines` sees to it that every message ends, and
`export` gives the receiver's whole table.
"""
