"""The cleaned records are also written in the format that they came in.

Delimited text and workbooks are written anew. JSON, XML and Parquet are copied with their changes,
which keeps their nesting. The file is then read back, and is given only if it holds the records.
"""

import hashlib
import re
import shutil
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path, PurePath

import polars as pl

from fcd.errors import FcdError, InputError, count_of
from fcd.limits import NO_LIMITS
from fcd.readers import read_table
from fcd.readers.source import Source
from fcd.tables.batching import writing_temporary_file
from fcd.values.text import name_key
from fcd.writers.same_format.records import CleanedRecords, Original
from fcd.writers.target import Folder

__all__ = ["CleanedRecords", "Original", "write_same_format"]

_MODULES = {"csv": "delimited", "json": "json_file", "parquet": "parquet_file", "xml": "xml_file"}
_MODULES |= dict.fromkeys(("xlsx", "xls", "ods"), "sheet")
_LONGEST_STEM = 50


def write_same_format(records: CleanedRecords, folder: Folder) -> list[str]:
    """Write `cleaned-NAME`, and say how it differs from the input, or why there is none."""
    source, reading = records.original.source, records.original.table.reading
    try:
        if source is None or reading["format"] not in _MODULES:
            raise InputError("the input is not one file in a format that FCD writes")
        module = _MODULES[reading["format"]]
        name = _name_for(source, ".xlsx" if module == "sheet" else source.suffix, reading["format"])
        with writing_temporary_file(), tempfile.NamedTemporaryFile(prefix="fcd-") as file:
            remarks = import_module(f"{__name__}.{module}").write(records, source, file.file)
            file.flush()
            _refuse_if_read_otherwise(records, Source(name, Path(file.name)))
            with Path(file.name).open("rb") as written:
                shutil.copyfileobj(written, folder.open(name))
    except InputError as error:
        return [f"the cleaned records are given as CSV in UTF-8 alone, since {error.cause}"]
    if skipped := reading.get("skipped_rows"):
        remarks.append(f"lacks {count_of(skipped, 'skipped row')}, such as titles and totals")
    return [f"{name} {remark}" for remark in remarks]


def _name_for(source: Source, suffix: str, format_name: str) -> str:
    stem = PurePath(re.sub(r"(?i)\.gz(ip)?$", "", source.name)).stem[:_LONGEST_STEM]
    return re.sub(r"[^\w.-]+", "-", f"cleaned-{stem}{suffix or f'.{format_name}'}")


def _refuse_if_read_otherwise(records: CleanedRecords, written: Source) -> None:
    options = replace(records.original.options, sheet=None, limits=NO_LIMITS)
    if options.format in ("xls", "ods"):
        options = replace(options, format="xlsx")
    try:
        table = read_table(written, options)
    except FcdError as error:
        raise InputError("they could not be read back from the input's format") from error
    found = {name_key(column.name): column.key for column in table.shape.columns}
    theirs = [found.get(name_key(column.name)) for column in records.columns]
    ours = [column.key for column in records.columns]
    if _digest(table.batches(), theirs) != _digest(records.batches, ours):
        raise InputError("the input's format cannot hold every change in its place")


def _digest(batches: Iterable[pl.DataFrame], keys: Sequence[str | None]) -> bytes:
    """Hash the records' values. Empty values and rows, and quotes that guard, do not count."""
    digest = hashlib.sha256()
    for batch in batches:
        cells = [pl.col(key) if key else pl.lit("") for key in keys]
        for at, key in enumerate(keys):
            if key and isinstance(batch.schema[key], pl.List):
                cells[at] = cells[at].list.eval(pl.element().fill_null("")).list.join("\x1f")
        texts = (cell.fill_null("").str.strip_chars_end("\x1f") for cell in cells)
        line = pl.concat_str(pl.lit(""), *texts, separator="\x1e").str.replace_all("'", "")
        filled = line.filter(line.str.contains(r"[^\s\x1e]"))
        digest.update(batch.select(filled.str.join("")).item().encode())
    return digest.digest()
