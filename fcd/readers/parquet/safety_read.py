"""A safety read takes a Parquet file through another process first.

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
_idle: list["_TrialProcess"] = []


def scan(stored: bytes | Path, schema: dict[str, pl.DataType] | None = None) -> pl.LazyFrame:
    return pl.scan_parquet(stored, glob=False, hive_partitioning=False, schema=schema)


def fault_in(content: bytes | Path, most_bytes: int) -> str | None:
    """Say why the file cannot be read, if so. Stop past `most_bytes`, which is refused anyway."""
    trial = _idle_or_new()
    try:
        fault = trial.try_out(content, most_bytes)
    except BaseException as error:
        trial.close()
        if isinstance(error, BrokenPipeError | EOFError):
            return "it is damaged, or needs more memory than there is"
        raise
    if len(_idle) < _MOST_IDLE:
        _idle.append(trial)
    else:
        trial.close()
    return fault


class _TrialProcess:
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
        stdin, stdout = cast(IO[bytes], self.process.stdin), cast(IO[bytes], self.process.stdout)
        body, path = (content, None) if isinstance(content, bytes) else (b"", str(content))
        stdin.write(json.dumps([path, len(body), most_bytes]).encode() + b"\n" + body)
        stdin.flush()
        if not (line := stdout.readline()):
            raise EOFError
        return cast(str | None, json.loads(line))

    def close(self) -> None:
        with suppress(BrokenPipeError), self.process:
            self.process.kill()


def _idle_or_new() -> _TrialProcess:
    with suppress(IndexError):
        while (trial := _idle.pop()).process.poll() is not None:
            trial.close()
        return trial
    return _TrialProcess()


@atexit.register
def _close_idle() -> None:
    while _idle:
        _idle.pop().close()


def _read_through(stored: bytes | Path, most_bytes: int) -> str | None:
    frame, size = scan(stored), 0
    try:
        stored_bytes = len(stored) if isinstance(stored, bytes) else stored.stat().st_size
        records = frame.select(pl.len()).collect().item()
        for batch in batches_of(frame, records, stored_bytes):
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


if __name__ == "__main__":
    for line in sys.stdin.buffer:
        path, size, most_bytes = json.loads(line)
        stored = Path(path) if path else sys.stdin.buffer.read(size)
        print(json.dumps(_read_through(stored, most_bytes)), flush=True)
