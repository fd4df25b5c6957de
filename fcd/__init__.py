"""FCD's kernel: rules, checks, levels, file formats and the master data message."""

__version__ = "0.1.0"
