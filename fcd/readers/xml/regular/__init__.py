"""Regular records have each term once, with one plain value, and are read without a tree.

Patterns prove that such records are well-formed and a spelling that the schema allows, so they
need no tree. lxml reads what stands around them, and any block about which there is a doubt.
"""
