"""Verdicts on measured messages, and the results and files that tell them."""
