"""Feeds: their settings, their routes, their plans and their logs."""
