"""A feed is a standing route between two applications, with its rules and its ordered log.

`feeds` keeps its settings. `routing` finds a message's feed, `planning` binds its rules to the
message's columns, and `log` numbers the message and keeps the followers' cursors.
"""
