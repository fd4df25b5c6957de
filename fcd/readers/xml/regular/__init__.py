"""Reads regular records without a tree. They have each term once, with one plain value.

Patterns prove that such records are well-formed and a spelling that the schema allows, so they
need no tree. lxml reads what stands around them, and any block about which there is a doubt.
"""
