"""XML input."""

from fcd.readers.xml_message import read

__all__ = ["read"]
