"""Writers make the result files. A new format is one module here, and one line in `WRITERS`."""

from collections.abc import Callable
from importlib import import_module

from fcd.errors import FcdError, suggest
from fcd.writers.target import Target, Writer

WRITERS = {
    "csv": "fcd.writers.csv_files",
    "iso29002": "fcd.writers.catalogue_file",
    "jsonl": "fcd.writers.jsonl_files",
    "parquet": "fcd.writers.parquet_files",
    "xlsx": "fcd.writers.xlsx_files",
    "xml": "fcd.writers.xml_file",
}


def writer_for(name: str) -> Callable[[Target], Writer]:
    if name not in WRITERS:
        raise FcdError(f"unknown format '{name}'{suggest(name, WRITERS)} (of {', '.join(WRITERS)})")
    start: Callable[[Target], Writer] = import_module(WRITERS[name]).ResultWriter
    return start
