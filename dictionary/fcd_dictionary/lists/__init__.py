"""Registered reference lists, their versions, and how stewards edit them."""
