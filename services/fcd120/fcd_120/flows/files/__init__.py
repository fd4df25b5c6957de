"""Reads and writes a network and its answers as files: CSV, Turtle, and reports."""
