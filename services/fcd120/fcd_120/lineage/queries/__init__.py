"""Queries answer questions about the graph. A caller sees only what is their organization's."""
