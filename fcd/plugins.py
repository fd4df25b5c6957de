"""A plug-in imports what it needs from here. docs/plugins.md says which parts are kept."""

from fcd.checks.kind import CheckKind, Dimension, ValueTest, WrittenCheck
from fcd.errors import InputError
from fcd.readers import InputFormat
from fcd.readers.options import ReadOptions
from fcd.readers.source import Source
from fcd.values.identifiers import ValueFormat

__all__ = [
    "CheckKind",
    "Dimension",
    "InputError",
    "InputFormat",
    "ReadOptions",
    "Source",
    "ValueFormat",
    "ValueTest",
    "WrittenCheck",
]
