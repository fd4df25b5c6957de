"""A backup is one zip file: a manifest, each table as JSON Lines, and the blobs they refer to.

It depends on no kind of database. A later FCD restores it at its own schema, and then migrates.
"""

import io
import json
import os
import re
import uuid
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from pydantic import BaseModel, ValidationError
from pydantic_core import to_json
from sqlmodel import Session

from fcd import __version__
from fcd.errors import DamagedError, FcdError, InputError, OutputError, Place
from fcd_app import migrations
from fcd_app.installation import blob_folder, connect, open_database
from fcd_app.settings import Settings
from fcd_manager.feeds.tables import Feed
from fcd_manager.retention.damage import alert_damage
from fcd_manager.retention.references import (
    SHARED_FOLDERS,
    referenced_blobs,
    referenced_layouts,
    referenced_plans,
    shared_files,
)
from fcd_manager.retention.revocations import Revocations, revocations_in
from fcd_runtime.storage.blobs import BlobRef, Blobs
from fcd_runtime.storage.columns import now
from fcd_runtime.storage.database import Database

FORMAT_VERSION = 1

_MANIFEST = "manifest.json"
_REVOCATIONS = "revocations.json"
_ROWS_AT_ONCE = 200
_ATTEMPTS = 5
_UNREADABLE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValidationError)


class _Versions(BaseModel):
    """The versions are the part of the manifest that every release writes alike."""

    format_version: int
    fcd_version: str
    schema_version: str


class Manifest(_Versions):
    taken_at: datetime
    tables: dict[str, int]
    """Each table's name maps to its number of rows."""
    blobs: int
    gaps: list[str] = []
    """These stored files were damaged or gone, so the backup lacks them."""


def back_up(settings: Settings, file: Path) -> Manifest:
    """Write a backup. It leaves out the blobs that cannot be read, and raises an alert for each."""
    with _private(file) as partial, open_database(settings) as database:
        blobs = Blobs(blob_folder(settings, create=False))
        for _ in range(_ATTEMPTS):
            manifest, gaps = _write(database, blobs, partial)
            with database.snapshot() as session:
                lasting = gaps and gaps & _references(session)
            # Retention or an erasure may have removed a blob; a later moment is without it.
            if lasting == gaps:
                break
        for feed, gap in lasting:
            with database.write() as session:
                alert_damage(session, session.get_one(Feed, feed), [gap], "backups lack it")
    return manifest


def save_revocations(settings: Settings, file: Path) -> Revocations:
    with _private(file) as partial, open_database(settings) as database:
        with database.snapshot() as session:
            found = revocations_in(session)
        with partial.open("w", encoding="utf-8") as text:
            text.write(found.model_dump_json())
            text.flush()
            os.fsync(text.fileno())
    return found


def read_revocations(file: Path) -> Revocations:
    """Read the revocations from their own file, or from a backup."""
    try:
        if not zipfile.is_zipfile(file):
            return Revocations.model_validate_json(file.read_bytes())
        with zipfile.ZipFile(file) as archive:
            return Revocations.model_validate_json(archive.read(_REVOCATIONS))
    except _UNREADABLE as error:
        raise InputError("it holds no revocations that FCD can read", Place(str(file))) from error
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}", Place(str(file))) from error


def restore(settings: Settings, file: Path) -> Manifest:
    try:
        with zipfile.ZipFile(file) as archive, connect(settings) as database:
            manifest = _manifest_in(archive)
            migrations.start_at(database, manifest.schema_version)
            with database.write() as session:
                tables = _emptied_tables(session.connection(), database)
                _restore_blobs(archive, Blobs(blob_folder(settings)), manifest)
                for table in tables:
                    _load(session.connection(), table, archive, manifest.tables[table.name])
            migrations.bring_up_to_date(database)
    except _UNREADABLE as error:
        raise InputError("this is no whole backup of FCD's", Place(str(file))) from error
    except OSError as error:
        raise OutputError(
            error.strerror or str(error), Place(str(error.filename or file))
        ) from error
    return manifest


@contextmanager
def _private(file: Path) -> Iterator[Path]:
    """Give a path to write to. The file then appears at once, and only its owner can read it."""
    partial = file.with_name(f".{file.name}.{uuid.uuid4().hex}")
    try:
        partial.touch(0o600, exist_ok=False)
        yield partial
        partial.replace(file)
    except OSError as error:
        raise OutputError(f"cannot be written: {error.strerror}", Place(str(file))) from error
    finally:
        partial.unlink(missing_ok=True)


def _references(session: Session) -> set[tuple[str, BlobRef]]:
    return {*referenced_blobs(session), *referenced_layouts(session), *referenced_plans(session)}


def _write(
    database: Database, blobs: Blobs, path: Path
) -> tuple[Manifest, set[tuple[str, BlobRef]]]:
    """Write the archive, and return the blobs that it lacks, each with its feed."""
    with path.open("wb") as file:
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            with database.snapshot() as session:
                taken_at, connection = now(), session.connection()
                counts = {
                    each.name: _dump(connection, each, archive) for each in _tables(connection)
                }
                archive.writestr(_REVOCATIONS, revocations_in(session).model_dump_json())
                references = _references(session)
            wanted = {each.key: each for _, each in references}
            for folder in SHARED_FOLDERS:  # they are written before any row that names them
                wanted |= {each.key: each for each in shared_files(blobs, folder)}
            written = set()
            for key, reference in wanted.items():
                with suppress(DamagedError):
                    archive.writestr(f"blobs/{key}", blobs.get(reference), zipfile.ZIP_STORED)
                    written.add(key)
            gaps = {(feed, each) for feed, each in references if each.key not in written}
            manifest = Manifest(
                format_version=FORMAT_VERSION,
                fcd_version=__version__,
                schema_version=migrations.LATEST,
                taken_at=taken_at,
                tables=counts,
                blobs=len(written),
                gaps=sorted({each.key for _, each in gaps}),
            )
            archive.writestr(_MANIFEST, manifest.model_dump_json(indent=2))
        file.flush()
        os.fsync(file.fileno())
    return manifest, gaps


def _tables(connection: sa.Connection) -> list[sa.Table]:
    """List the tables as the database has them, with those that are referred to first."""
    metadata = sa.MetaData()
    metadata.reflect(connection)
    return [table for table in metadata.sorted_tables if table.name != "alembic_version"]


def _dump(connection: sa.Connection, table: sa.Table, archive: zipfile.ZipFile) -> int:
    """Write a table as lines, of which the first names the columns."""
    count = 0
    with archive.open(f"tables/{table.name}.jsonl", "w", force_zip64=True) as file:
        file.write(to_json(table.columns.keys()) + b"\n")
        rows = connection.execute(table.select().execution_options(yield_per=_ROWS_AT_ONCE))
        for some in rows.partitions():
            file.write(b"".join(to_json(tuple(row)) + b"\n" for row in some))
            count += len(some)
    return count


def _manifest_in(archive: zipfile.ZipFile) -> Manifest:
    text = archive.read(_MANIFEST)
    versions = _Versions.model_validate_json(text)
    if versions.format_version > FORMAT_VERSION or versions.schema_version > migrations.LATEST:
        raise FcdError(f"the backup is of FCD {versions.fcd_version}; upgrade fcd-firewall")
    return Manifest.model_validate_json(text)


def _emptied_tables(connection: sa.Connection, database: Database) -> list[sa.Table]:
    """Empty a new database, which holds only the rows that its migrations have made."""
    tables = _tables(connection)
    for table in tables:
        if table.name in migrations.SEEDED_TABLES:
            connection.execute(table.delete())
        elif connection.execute(table.select().limit(1)).first():
            cause = "it is in use; restore to a new FCD_HOME or an empty FCD_DATABASE"
            raise FcdError(cause, Place(database.name))
    return tables


def _restore_blobs(archive: zipfile.ZipFile, blobs: Blobs, manifest: Manifest) -> None:
    names = [name for name in archive.namelist() if name.startswith("blobs/")]
    if len(names) != manifest.blobs:
        raise zipfile.BadZipFile
    with blobs.several_at_once() as store:
        for name in names:
            parts = re.fullmatch(r"blobs/((?:\w+/)*\w+)/(\w+)(\.\w+)", name)
            if not parts or store.put(parts[1], archive.read(name), parts[3]).sha256 != parts[2]:
                raise zipfile.BadZipFile


def _load(
    connection: sa.Connection, table: sa.Table, archive: zipfile.ZipFile, expected: int
) -> None:
    count = 0
    with io.TextIOWrapper(
        archive.open(f"tables/{table.name}.jsonl"), "utf-8", newline="\n"
    ) as file:
        readers = {name: _reader_for(table.c[name]) for name in json.loads(file.readline())}
        while lines := list(islice(file, _ROWS_AT_ONCE)):
            connection.execute(table.insert(), [_row(readers, json.loads(line)) for line in lines])
            count += len(lines)
    if count != expected:
        raise zipfile.BadZipFile


def _row(readers: dict[str, Callable[[Any], Any]], values: list[Any]) -> dict[str, Any]:
    pairs = zip(readers.items(), values, strict=True)
    return {name: None if value is None else read(value) for (name, read), value in pairs}


def _reader_for(column: sa.Column[Any]) -> Callable[[Any], Any]:
    """Choose how to read a column's values. MySQL gives truths as numbers, doubles as decimals."""
    match column.type:
        case sa.DateTime():
            return datetime.fromisoformat
        case sa.Boolean():
            return bool
        case sa.Float():
            return float
    return lambda value: value
