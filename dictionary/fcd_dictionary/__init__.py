"""The dictionary holds concepts, vocabularies, rule sets and reference lists.

This package is internal: any release may change its names.
"""
