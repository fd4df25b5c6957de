"""Searches every byte of an installation for an erased record."""

import base64
import hashlib
import io
import re

import polars as pl
import sqlalchemy as sa

from fcd_120.lineage.log import whole_log

# Every value of the record holds this. Compression would hide it, so files are decoded too.
MARK = b"zebulon"


def decoded(content):
    yield content
    if content.startswith(b"PAR1"):
        yield pl.read_parquet(io.BytesIO(content)).write_json().encode()
    for inline in re.findall(rb'"inline":"([\w=-]+)"', content):
        yield pl.read_ipc_stream(base64.urlsafe_b64decode(inline)).write_json().encode()


def places_of_the_mark(wall):
    files = [path for path in (wall.fcd.folder / "home").rglob("*") if path.is_file()]
    found = [p.name for p in files if any(MARK in each.lower() for each in raw_or_decoded(p))]
    with wall.manager.database.engine.connect() as connection:
        for table in sa.inspect(connection).get_table_names():
            for row in connection.exec_driver_sql(f"SELECT * FROM {table}"):
                text = " ".join(map(str, row)).encode()
                found += [table] * any(MARK in each.lower() for each in decoded(text))
    with wall.manager.database.read() as session:
        found += ["lineage_events" for each in whole_log(session) if MARK in each.text.lower()]
    return set(found)


def raw_or_decoded(path):
    content = path.read_bytes()
    is_readable = path.suffix == ".parquet" and hashlib.sha256(content).hexdigest() == path.stem
    return decoded(content) if is_readable else [content]


def erase(wall, key="zebulon-1", *options):
    return wall.fcd("erase", key, "--feed", "f", "--yes", "--json", *options)
