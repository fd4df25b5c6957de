"""A requester asks a provider for records, and gets only those that it asked for.

1. `requests` translates the request, and puts it in the provider's inbox.
2. The answer is published like any message, but `answers` first cuts it down: to the terms that
   `selection` finds, under the rules that `answer_rules` leaves.
"""
