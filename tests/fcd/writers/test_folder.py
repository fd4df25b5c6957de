"""A result replaces the earlier one as a whole, or not at all."""

import errno
import signal
from pathlib import Path

import pytest

from fcd.writers.folder import uninterrupted


def files_in(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def test_the_earlier_result_returns_if_the_last_move_fails(fcd, monkeypatch):
    out = fcd.check("id\n1\n").out
    earlier, move, failed = files_in(out), Path.replace, []

    def fail_once(source, target):
        if Path(target).resolve() == out.resolve() / "report.json" and not failed:
            failed.append(source)
            raise OSError(errno.ENOSPC, "No space left on device")
        return move(source, target)

    monkeypatch.setattr(Path, "replace", fail_once)
    done = fcd.check("id\n2\n")
    assert (done.status, "No space left" in done.stderr) == (2, True)
    assert files_in(out) == earlier


def test_a_folder_with_the_name_of_a_result_is_kept(fcd):
    fcd.write("out/passed.csv/mine.txt", "mine")
    done = fcd.check("id\n1\n")
    assert (done.status, "a folder has the name of a result" in done.stderr) == (2, True)
    assert files_in(done.out / "passed.csv") == {"mine.txt": b"mine"}


def test_an_interrupt_waits_until_the_files_are_moved():
    steps = []

    def move():
        with uninterrupted():
            signal.raise_signal(signal.SIGINT)
            steps.append("moved")

    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            move()
    finally:
        signal.signal(signal.SIGINT, earlier)
    assert steps == ["moved"]
