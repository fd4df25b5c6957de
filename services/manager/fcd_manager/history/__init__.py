"""History keeps the revisions of every record of a feed.

It is the manager's, and not FCD.120's, because fixes, trials and erasure need the values.
"""
