"""Scoring turns a plan and a table into levels, verdicts, findings and counts.

Start at `scorer`: a `Program` binds the plan to the columns, the services' stages add checks and
levels to each batch, `judge` adds the verdict, and a `Tally` counts the outcome.
"""
