"""Opens what the user names: a file, standard input, or a database."""

import re
from pathlib import Path

from fcd.errors import InputError
from fcd.progress import Progress, silent
from fcd.readers import ignored_options, read_table
from fcd.readers.options import ReadOptions
from fcd.readers.source import Source
from fcd_app.checking import Input
from fcd_app.hashing import EarlyHash

_URL = re.compile(r"[a-z][a-z0-9_+]+://", re.IGNORECASE)


def open_input(
    location: str,
    options: ReadOptions,
    *,
    table: str | None = None,
    query: str | None = None,
    progress: Progress = silent,
    early_hash: EarlyHash | None = None,
) -> Input:
    if _URL.match(location):
        from fcd.readers.sql import read_database

        selection = read_database(location, table=table, query=query, progress=progress)
        selection.table.warnings += ignored_options("sql", options)
        return Input(selection.name, selection.table, selection.sha256)
    if table or query:
        raise InputError(f"--table and --query need a database URL, such as sqlite:///{location}")
    source = Source.at(location, progress)
    records = read_table(source, options)
    path = Path(location) if location != "-" else None
    digest = early_hash.result() if early_hash else None
    return Input(source.name, records, digest or source.sha256, path)
