"""A data set of one file or of several is read as one table."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from fcd.errors import InputError, Place, count_of
from fcd.files.listing import DataFile, FileColumns
from fcd.messages.model import Message
from fcd.progress import Progress, silent
from fcd.readers import read_table
from fcd.readers.options import ReadOptions
from fcd.readers.source import Source
from fcd.tables.skipped import Reading, skipped_in_all
from fcd.tables.table import Table
from fcd.tables.union import concatenated, with_constants
from fcd.values.text import name_key


def read_data_set(
    members: Sequence[DataFile], options: ReadOptions, progress: Progress = silent
) -> tuple[Table, str]:
    """Give the table, and its hash."""
    sources = [Source.at(member.path, progress, member.name) for member in members]
    tables = [
        with_constants(read_table(source, options), member.partition, source.place)
        for member, source in zip(members, sources, strict=True)
    ]
    whole = described(concatenated(tables), members, tables)
    return whole, hash_of_files(members, [source.sha256 for source in sources])


def described(whole: Table, members: Sequence[DataFile], tables: Sequence[Table]) -> Table:
    """Add to the joined table what the report says of how its files were read."""
    first = tables[0]
    whole = replace(
        whole,
        is_update=any(table.is_update for table in tables),
        is_partial=any(table.is_partial for table in tables),
    )
    counted = {"deletions": len(whole.deletions)} if whole.deletions else {}
    if not members[0].relative:
        reading = {**first.reading, **counted}
        return replace(whole, reading=reading, warnings=first.warnings, context=first.context)
    files = FileColumns()
    for member, table in zip(members, tables, strict=True):
        files.setdefault(frozenset(name_key(c.name) for c in table.shape.columns), member.name)
        if isinstance(table.context, Message) and table.context.parties:
            cause = "this message brings its own rules; check it by itself"
            raise InputError(cause, Place(member.name))
    reading = {
        key: value
        for key, value in first.reading.items()
        if all(table.reading.get(key) == value for table in tables)
    }
    if all("empty_rows" in table.reading for table in tables):
        reading["empty_rows"] = sum(int(table.reading["empty_rows"] or 0) for table in tables)
    reading |= skipped_in_all(list(map(_with_file_name, members, tables)))
    warnings = _warnings(whole, members, tables)
    reading |= {**counted, "files": len(members)}
    return replace(whole, reading=reading, warnings=warnings, context=files)


def _with_file_name(member: DataFile, table: Table) -> Reading:
    skipped = [{"file": member.name, **row} for row in table.reading.get("skipped", ())]
    return {**table.reading, "skipped": skipped}


def _warnings(whole: Table, members: Sequence[DataFile], tables: Sequence[Table]) -> list[str]:
    """Give the warnings of all files. One that several of them share is given once."""
    files: dict[str, list[str]] = defaultdict(list)
    for member, table in zip(members, tables, strict=True):
        for warning in table.warnings:
            files[warning.removeprefix(member.name)].append(member.name)
        own = {name_key(column.name) for column in table.shape.columns}
        if absent := [each.name for each in whole.shape.columns if name_key(each.name) not in own]:
            files[f": other files have more columns: {', '.join(absent)}"].append(member.name)
    return [f"{_first_of(names)}{rest}" for rest, names in files.items()]


def _first_of(names: Sequence[str]) -> str:
    return f"{names[0]} and {count_of(len(names) - 1, 'more file')}" if names[1:] else names[0]


def hash_of_files(members: Sequence[DataFile], hashes: Sequence[str]) -> str:
    """Give one file's own hash, or that of the lines which `sha256sum` prints for several."""
    if not members[0].relative:
        return hashes[0]
    pairs = zip(hashes, members, strict=True)
    lines = "".join(f"{digest}  {'/'.join(member.relative)}\n" for digest, member in pairs)
    return hashlib.sha256(lines.encode(errors="surrogateescape")).hexdigest()
