"""A measured message comes back to `service`, gets its verdicts in `judging`, and is stored.

`stored_results` and `changes` have the formats, and `identity` tells which record is which.
"""
