"""Concept lineage tells which business concepts flow between which systems.

Each organization has one network. `editing` and `files.importing` change its tables, `network`
loads them once per revision, and `analysis` and `discovery` answer questions from that.
"""
