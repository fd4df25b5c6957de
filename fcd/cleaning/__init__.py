"""Cleaning repairs records as they are read: by safe repairs, and by the rules' own fixes."""
