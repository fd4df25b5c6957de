"""A feed may have a drop folder, into which its provider copies files."""
