"""Concepts, vocabularies, terms and value maps."""
