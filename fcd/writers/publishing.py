"""How a run's files take the place of an earlier run's, all or none, on disk and on HDFS."""

import json
import signal
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from fcd.errors import OutputError, Place
from fcd.files import AnyPath
from fcd.report.model import Report

REPORT = "report.json"


def report_file(report: Report, names: Iterable[str]) -> bytes:
    """It lists the run's files, so that the next run knows which are its to remove."""
    report["files"] = [*names, REPORT]
    return f"{json.dumps(report, indent=2, ensure_ascii=False)}\n".encode()


def listed_in(folder: AnyPath, names: Iterable[str]) -> list[str]:
    """Those of the names that the folder's earlier report lists as its own."""
    try:
        listed = json.loads((folder / REPORT).read_bytes())["files"]
        return [name for name in names if name in listed]
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return []


def swap(
    folder: AnyPath, *, old: Iterable[str], aside: AnyPath, new: Iterable[str], staging: AnyPath
) -> None:
    """The report leaves first and arrives last, so a folder that has one is complete."""
    leaving = sorted(old, key=lambda name: name != REPORT)
    arriving = sorted(new, key=lambda name: name == REPORT)
    moves = [(folder / name, aside / name) for name in leaving]
    moves += [(staging / name, folder / name) for name in arriving]
    _move_all_or_none(moves)


def not_written(error: BaseException, folder: AnyPath) -> OutputError:
    cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
    return OutputError(f"the results cannot be written: {cause}", Place(str(folder)))


def _move_all_or_none(moves: Sequence[tuple[Any, Any]]) -> None:
    """Of paths on one file system."""
    done = []
    with uninterrupted():
        try:
            for source, target in moves:
                source.replace(target)
                done.append((source, target))
        except OSError:
            for source, target in reversed(done):
                target.replace(source)
            raise


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Ctrl-C and a request to end wait until the block is over."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    held: list[int] = []
    handlers = {
        number: signal.signal(number, lambda caught, _frame: held.append(caught))
        for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        for caught in held[:1]:
            signal.raise_signal(caught)
