"""What only a real process shows: signals, a full disk, pipes, a terminal, imports."""

import json
import os
import pty
import resource
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

from tests.support.programs import FCD, wait_until


@pytest.fixture
def large(tmp_path):
    (tmp_path / "in.csv").write_text("id,name\n" + "12345,Heron and Crane\n" * 2_000_000)
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "passed.csv").write_text("earlier")
    return tmp_path


def untouched(folder):
    return {path.name: path.read_text() for path in (folder / "out").iterdir()} == {
        "passed.csv": "earlier"
    }


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.slow
def test_an_interrupted_run_leaves_nothing(large, number):
    command = [FCD, "check", "in.csv", "--out", "out", "--format", "xml"]
    with subprocess.Popen(
        command,
        cwd=large,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        wait_until(lambda: any(f.stat().st_size for f in large.glob("out/.*/*")), "first records")
        process.send_signal(number)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == 128 + number
    assert untouched(large)


@pytest.mark.parametrize("name", ["csv", "jsonl", "parquet", "xml"])
@pytest.mark.slow
def test_a_write_that_fails_leaves_nothing(large, name):
    def fill_the_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    command = [FCD, "check", "in.csv", "--out", "out", "--format", name]
    done = subprocess.run(
        command, cwd=large, capture_output=True, text=True, preexec_fn=fill_the_disk
    )
    assert done.returncode == 2, done.stderr
    assert "File too large" in done.stderr
    assert "Traceback" not in done.stderr
    assert untouched(large)


@pytest.mark.slow
def test_standard_input():
    done = subprocess.run([FCD, "check", "-", "--json"], input=b'{"a": 1}', capture_output=True)
    assert json.loads(done.stdout)["records"] == 1


@pytest.mark.slow
def test_a_long_run_shows_progress_on_a_terminal(tmp_path):
    ours, theirs = pty.openpty()
    environment = {**os.environ, "TERM": "xterm"}
    with subprocess.Popen(
        [FCD, "check", "-", "--json"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=theirs,
        env=environment,
    ) as process:
        os.close(theirs)
        process.stdin.write(b"a\n" + b"1\n" * 200_000)  # returns once the command reads
        time.sleep(0.6)
        process.stdin.close()
        shown = b""
        with suppress(OSError):
            while piece := os.read(ours, 4096):
                shown += piece
        assert json.load(process.stdout)["records"] == 200_000
    os.close(ours)
    assert b"Checking" in shown


@pytest.mark.slow
def test_a_plain_check_loads_nothing_that_it_does_not_use(tmp_path):
    (tmp_path / "in.csv").write_text("a\n1\n")
    command = [sys.executable, "-X", "importtime", "-m", "fcd_app", "check", "in.csv", "--json"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "polars" in loaded
    assert not loaded & {"sqlalchemy", "sqlglot", "lxml", "pycountry", "fastapi"}


@pytest.mark.parametrize("options", [[], ["--json"]])
@pytest.mark.slow
def test_a_full_standard_output_is_one_error(tmp_path, options):
    (tmp_path / "in.csv").write_text("id\n1\n")
    with Path("/dev/full").open("wb") as full:
        command = [FCD, "check", "in.csv", *options]
        done = subprocess.run(command, cwd=tmp_path, stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 2
    assert done.stderr == "error: cannot write to standard output: No space left on device\n"


@pytest.mark.parametrize(
    ("arguments", "closed"),
    [
        (["check", "in.csv"], "stdout"),
        (["check", "in.csv", "--json"], "stdout"),
        (["check", "absent.csv"], "stderr"),
        (["rules", "schema"], "stdout"),
    ],
)
@pytest.mark.slow
def test_a_closed_pipe_is_no_verdict(tmp_path, monkeypatch, arguments, closed):
    monkeypatch.setenv("FCD_HOME", str(tmp_path / "home"))
    (tmp_path / "in.csv").write_text("id\n1\n")
    reader, writer = os.pipe()
    os.close(reader)
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, closed: writer}
    done = subprocess.run([FCD, *arguments], cwd=tmp_path, **streams)
    os.close(writer)
    assert (done.returncode, done.stderr or b"") == (141, b"")


@pytest.mark.slow
def test_a_check_of_a_csv_file_loads_no_library_that_it_does_not_use(fcd):
    fcd.write("in.csv", "a\n1\n")
    fcd.write("rules.yaml", "rules: [{term: a, required: true}]")
    arguments = ["check", "in.csv", "--rules", "rules.yaml", "--out", "out", "--json"]
    program = f"import sys; from fcd_app.cli import run; run({arguments}); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).splitlines()[-1]
    libraries = {"polars", "pydantic", "sqlalchemy", "fastapi", "lxml", "sqlglot", "pycountry"}
    assert libraries.intersection(loaded.split()) == {"polars"}
