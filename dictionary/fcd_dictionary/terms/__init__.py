"""Vocabularies have terms for concepts, and map their values to shared ones."""
