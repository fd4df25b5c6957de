"""The one reading layer. A new format is one module here, and one line in `READERS`."""

from collections.abc import Callable
from importlib import import_module

from fcd.errors import InputError, suggest
from fcd.readers.options import ReadOptions
from fcd.readers.source import Source
from fcd.tables.table import Table

# Modules are loaded on use: lxml and SQLAlchemy would slow every small run.
READERS = {
    "csv": ("fcd.readers.delimited", (".csv", ".tsv", ".tab", ".psv")),
    "json": ("fcd.readers.json_records", (".json", ".jsonl", ".ndjson")),
    "parquet": ("fcd.readers.parquet", (".parquet", ".pq")),
    "xml": ("fcd.readers.xml_files", (".xml",)),
}

# The formats that each of these options applies to.
_APPLIES_TO = {
    "encoding": ("csv", "json", "xml"),
    "delimiter": ("csv",),
    "header_row": ("csv",),
    "columns": ("csv",),
    "record": ("json", "xml"),
}


def read_table(source: Source, options: ReadOptions | None = None) -> Table:
    """Read a file through, so that any fault in it is raised here, and return its records."""
    options = options or ReadOptions()
    name = options.format or detect_format(source, options)
    if name not in READERS:
        raise InputError(f"unknown input format '{name}'{suggest(name, READERS)}")
    read: Callable[[Source, ReadOptions], Table] = import_module(READERS[name][0]).read
    table = read(source, options)
    table.reading = {"format": name, **table.reading}
    if source.is_compressed:
        table.reading["compression"] = "gzip"
    table.warnings += map(source.place.describe, ignored_options(name, options))
    return table


def ignored_options(name: str, options: ReadOptions) -> list[str]:
    return [
        f"--{option.replace('_', '-')} is ignored: it does not apply to {name} input"
        for option, formats in _APPLIES_TO.items()
        if name not in formats and getattr(options, option) not in (None, ())
    ]


def detect_format(source: Source, options: ReadOptions) -> str:
    head = source.head(4096)
    if head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        cause = "this is a workbook or an archive; save the sheet as CSV, or unpack the file"
        raise InputError(cause, source.place)
    if head.startswith(b"PAR1") and b"\0" in head:
        return "parquet"
    for name, (_module, suffixes) in READERS.items():
        if source.suffix in suffixes:
            return name
    if options.delimiter is not None or options.columns:
        return "csv"
    start = head.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n")
    if start.startswith(b"<"):
        return "xml"
    return "json" if start.lstrip(b"[ \t\r\n").startswith(b"{") else "csv"
