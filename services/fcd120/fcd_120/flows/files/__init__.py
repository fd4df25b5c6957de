"""A network and its answers as files: CSV in and out, Turtle, and reports."""
