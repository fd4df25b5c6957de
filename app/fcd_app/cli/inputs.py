"""A command opens what the user names: a file, a folder, a glob, standard input, or a database."""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from fcd.errors import InputError, Place
from fcd.files import AnyPath, is_database, is_hdfs, path_of
from fcd.files.listing import files_of
from fcd.progress import Progress, silent
from fcd.readers import ignored_options, read_table
from fcd.readers.data_sets import read_data_set
from fcd.readers.options import ReadOptions
from fcd.readers.source import Source
from fcd.spark.session import explained, session
from fcd.tables.deletions import with_deletions_apart
from fcd_app.checking import Input
from fcd_app.cli.tuning import EarlyHash

_RESULT_FILE = re.compile(
    r"(passed|quarantined|removed|findings|changes|cleaned|report|result)(/|\.\w+$)|by-[^/]+\.xlsx$"
    r"|cleaned-[^/]+$"
)


def open_input(
    location: str,
    options: ReadOptions,
    *,
    table: str | None = None,
    query: str | None = None,
    progress: Progress = silent,
    early_hash: EarlyHash | None = None,
) -> Input:
    if is_database(location):
        from fcd.readers.sql import read_database

        selection = read_database(
            location,
            table=table,
            query=query,
            encoding=options.encoding,
            expected_terms=options.expected_terms,
            progress=progress,
        )
        selection.table.warnings += ignored_options("sql", options)
        records = selection.table
        if not options.keeps_deletions:
            records = with_deletions_apart(records, selection.name)
        return Input(selection.name, records, selection.sha256, address=selection.address)
    if table or query:
        raise InputError(f"--table and --query need a database URL, such as sqlite:///{location}")
    members = files_of(path_of(location), location)
    if members[0].relative:
        return Input(location, *read_data_set(members, options, progress))
    source = Source.at(location, progress)
    records = read_table(source, options)
    digest = early_hash.result() if early_hash else None
    return Input(
        source.name, records, digest or source.sha256, _local_file(location), source=source
    )


@contextmanager
def open_on_spark(location: str, options: ReadOptions, master: str | None) -> Iterator[Input]:
    if is_database(location) or location == "-":
        raise InputError("--engine spark reads files; the local engine reads this")
    members = files_of(path_of(location), location)
    Source.at(members[0].path, name=members[0].name).head(1)  # before Spark's slow start
    spark = session(master)
    from fcd.spark.files import read_files
    from fcd_app.checking.spark import SparkEngine

    with explained():
        table, sha256, blocks = read_files(spark, members, options)
        path = None if members[0].relative else _local_file(location)
        try:
            yield Input(location, table, sha256, path, SparkEngine(blocks))
        finally:
            blocks.release()


def refuse_if_replaced(location: str, out: AnyPath, names: Collection[str] = ()) -> None:
    """Refuse an input that the results would replace. One local file may be checked in place.

    `names` are the result's files, if it is not a check's.
    """
    if is_database(location):
        return
    members = files_of(path_of(location), location)
    for member in members if names or members[0].relative or is_hdfs(location) else ():
        below = _normal(member.path).removeprefix(f"{_normal(out)}/")
        if below.partition("/")[0] in names if names else _RESULT_FILE.match(below):
            cause = "this input is where the results go; name another folder with --out"
            raise InputError(cause, Place(member.name))


def _normal(path: AnyPath) -> str:
    return str(path.resolve() if isinstance(path, Path) else path)


def _local_file(location: str) -> Path | None:
    return None if location == "-" or is_hdfs(location) else Path(location.removeprefix("file://"))
