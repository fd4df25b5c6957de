"""A folder for each feed, into which its provider copies files."""
