"""A network and its answers are read and written as files: CSV, Turtle, and reports."""
