"""Reads a Parquet file through in another process first.

Some damage makes Polars ask for more memory than there is, which ends the process and cannot be
caught. A server must outlive that. The process stays for the next file, since it is slow to start.
"""

import atexit
import json
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import IO, cast

import polars as pl

from fcd.tables.frames import READING_FAULTS, batches_of

_MOST_IDLE = 2
_idle: list["_Reader"] = []


def fault_in(content: bytes | Path, most_bytes: int) -> str | None:
    """Why the file cannot be read, if so. It stops past `most_bytes`, which is refused anyway."""
    reader = _an_idle_reader() or _Reader()
    try:
        fault = reader.try_out(content, most_bytes)
    except BaseException as error:
        reader.close()
        if isinstance(error, BrokenPipeError | EOFError):
            return "it is damaged, or needs more memory than there is"
        raise
    if len(_idle) < _MOST_IDLE:
        _idle.append(reader)
    else:
        reader.close()
    return fault


class _Reader:
    def __init__(self) -> None:
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "RUST_BACKTRACE": "0"},
            start_new_session=True,  # Ctrl-C is for the caller to handle
        )

    def try_out(self, content: bytes | Path, most_bytes: int) -> str | None:
        asked, told = cast(IO[bytes], self.process.stdin), cast(IO[bytes], self.process.stdout)
        body, path = (content, None) if isinstance(content, bytes) else (b"", str(content))
        asked.write(json.dumps([path, len(body), most_bytes]).encode() + b"\n" + body)
        asked.flush()
        if not (line := told.readline()):
            raise EOFError
        return cast(str | None, json.loads(line))

    def close(self) -> None:
        with suppress(BrokenPipeError), self.process:
            self.process.kill()


def _an_idle_reader() -> _Reader | None:
    with suppress(IndexError):
        while (reader := _idle.pop()).process.poll() is not None:
            reader.close()
        return reader
    return None


@atexit.register
def _close_idle_readers() -> None:
    while _idle:
        _idle.pop().close()


def _read_through(stored: bytes | Path, most_bytes: int) -> str | None:
    frame, size = pl.scan_parquet(stored, glob=False, hive_partitioning=False), 0
    try:
        stored_bytes = len(stored) if isinstance(stored, bytes) else stored.stat().st_size
        for batch in batches_of(frame, stored_bytes):
            size += batch.height * batch.width  # a cell counts as one byte
            if size > most_bytes:
                break
    except pl.exceptions.PanicException as panic:
        if "unable to parse time zone" in str(panic):
            return "a column's time zone is unknown; store it in UTC, or in a zone with a name"
        return "it is damaged"
    except (*READING_FAULTS, OSError) as error:
        return str(error).partition("\n")[0]
    return None


def _serve() -> None:
    for line in sys.stdin.buffer:
        path, size, most_bytes = json.loads(line)
        stored = Path(path) if path else sys.stdin.buffer.read(size)
        print(json.dumps(_read_through(stored, most_bytes)), flush=True)


if __name__ == "__main__":
    _serve()
