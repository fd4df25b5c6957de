"""Editing changes a network. Each function needs a writing session, and is audited through it."""
