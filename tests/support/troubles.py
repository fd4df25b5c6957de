"""A real server in which a chosen step crashes on one message, or waits until it is let go."""

import json
import os
import pkgutil
import resource
import time
from contextlib import suppress
from pathlib import Path

import httpx
import polars as pl

from fcd_app.cli import main
from tests.support.programs import wait_until
from tests.support.server import Server

POISONED = 7
"""A message of so many records is the one that crashes."""

# By step: the function, and how many records the messages have that it is called with.
_STEPS = {
    "admission": (
        "fcd_manager.publish.submit:_SubmissionParser.table_of",
        lambda _self, submission: [submission.source.whole().count(b"\n") - 1],
    ),
    "scoring": (
        "fcd_runtime.bus.service:PayloadStore.keep",
        lambda _self, envelope, _batches: [each.records for each in envelope.messages],
    ),
    "judging": (
        "fcd_manager.results.service:_judge_and_store",
        lambda _logs, envelope: [each.records for each in envelope.messages],
    ),
    "delivery": (
        "fcd_manager.delivery.deliverer:stale_in",
        lambda _database, _store, _span, messages: [each.records for each in messages],
    ),
    "history": (
        "fcd_manager.history.recording.recorder:_RunRecorder._changes_history",
        lambda _self, run: [each.records for each in run],
    ),
    "answer": (
        "fcd_manager.delivery.files:_write_file",
        lambda copy, _name, _file: [copy.message.records],
    ),
    "lineage": (
        "fcd_manager.history.lineage:_completed",
        lambda _store, _lineage, _session, row: [row.records],
    ),
}


def _troubled_main():
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    folder = Path(os.environ["FCD_HOME"]).parent
    name, sizes_in = _STEPS[os.environ["FCD_TROUBLED_STEP"]]
    owner, _, attribute = name.rpartition("." if "." in name.partition(":")[2] else ":")
    original = pkgutil.resolve_name(name)

    def troubled(*arguments):
        while (folder / "hold").exists():
            (folder / "held").touch()
            time.sleep(0.02)
        if POISONED in sizes_in(*arguments):
            if os.environ["FCD_TROUBLE"] == "MemoryError":
                bytearray(2**50)
            pl.int_range(2**50, eager=True)  # Polars ends the process
        return original(*arguments)

    setattr(pkgutil.resolve_name(owner), attribute, troubled)
    main()


class TroubledServer(Server):
    main = staticmethod(_troubled_main)

    def __init__(self, folder, step, arguments=("serve",), trouble="crash", **settings):
        super().__init__(folder, arguments, troubled_step=step, trouble=trouble, **settings)
        self.crashes = 0

    def hold(self):
        (self.folder / "held").unlink(missing_ok=True)
        (self.folder / "hold").touch()

    def wait_until_held(self):
        wait_until((self.folder / "held").exists, "the step to begin")

    def let_go(self):
        (self.folder / "hold").unlink()

    def keep_up_until(self, is_reached, what):
        """Start it again after each crash, as a supervisor does."""

        def look():
            if self.process.poll() is not None:
                self.crashes += 1
                assert self.crashes < 10, self.log
                self.launch()
            with suppress(httpx.TransportError, json.JSONDecodeError):
                return is_reached()

        return wait_until(look, what)
