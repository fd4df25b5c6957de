"""Concept lineage: which business concepts flow between which systems."""
