"""The short way through regular records: each term once, with one plain value, and no more.

Patterns prove that such records are well-formed and a spelling that the schema allows, so they
need no tree. lxml reads what stands around them, and any block about which there is a doubt.
"""
