"""Writes the fixture of this release: `python -m tests.release.write_fixture`.

It goes to `stored/VERSION`, and is never written again once that version is released:
`home.zip` holds the SQLite database and the blob folder, `backup.zip` is `fcd backup` of them,
and `known.json` has the tokens and the ids that a user would have kept. They open nothing else.
"""

import json
import os
import shutil
import tempfile
import time
import zipfile
from contextlib import chdir, contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from unittest import mock

from fcd import __version__
from fcd_app import migrations
from fcd_app.backups import back_up
from fcd_app.settings import Settings
from fcd_runtime.storage.columns import clock_set_back
from tests.release import scenario
from tests.release.formats import format_versions

STORED = Path(__file__).with_name("stored")

# Ids sort by time, so the fixture must lie in the past of every machine that runs the tests.
WRITTEN_AT = datetime(2024, 1, 15, 12, tzinfo=UTC)


def write_fixture(target):
    target.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder, "home")
        with _apart_from_this_machine(home), _in_the_past(), chdir(scenario.INPUTS):
            known = scenario.fill()
            back_up(Settings(), Path(folder, "backup.zip"))
        shutil.copyfile(Path(folder, "backup.zip"), target / "backup.zip")
        _pack(home, target / "home.zip")
    known |= {"schema": migrations.LATEST, "formats": format_versions()}
    (target / "known.json").write_text(json.dumps(known, indent=2) + "\n")


def _apart_from_this_machine(home):
    """The audit log names the machine's user, and no real backend is to hear of the fixture."""
    own = {"FCD_HOME": str(home), "LOGNAME": "the-operator", "OPENLINEAGE_DISABLED": "true"}
    return mock.patch.dict(os.environ, own | {"HOME": str(home)}, clear=True)


@contextmanager
def _in_the_past():
    length, time_ns = datetime.now(UTC) - WRITTEN_AT, time.time_ns
    nanoseconds = length // timedelta(microseconds=1) * 1000

    def earlier():
        return time_ns() - nanoseconds

    with clock_set_back(length), mock.patch("time.time_ns", earlier):
        yield


def _pack(home, file):
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=9) as archive:
        for path in sorted(filter(Path.is_file, home.rglob("*"))):
            archive.write(path, path.relative_to(home))


if __name__ == "__main__":
    write_fixture(STORED / __version__)
