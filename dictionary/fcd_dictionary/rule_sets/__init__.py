"""Registered rule sets, their versions, and how stewards edit them."""
