"""Prints the stacks of a worker that has died as the run's last lines, which a cut log keeps."""

import faulthandler
import os
import shutil
import tempfile
from pathlib import Path

import pytest


class WorkerCrashes:
    def __init__(self):
        self._folder, self._descriptor, self._dead = None, None, []

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node):
        self._folder = self._folder or Path(tempfile.mkdtemp(prefix="fcd-stacks-"))
        path = self._folder / node.gateway.id
        path.touch()
        node.workerinput["stacks"] = str(path)

    def pytest_sessionstart(self, session):
        if path := getattr(session.config, "workerinput", {}).get("stacks"):
            self._descriptor = os.open(path, os.O_WRONLY)
            faulthandler.enable(self._descriptor)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self):
        if self._descriptor is not None:  # a server in this process turns the handler off
            faulthandler.enable(self._descriptor)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node, error):
        if error:
            self._dead.append(node.gateway.id)

    def pytest_unconfigure(self):
        for worker in self._dead:
            stacks = (self._folder / worker).read_text(errors="replace")
            print(f"\nThe worker {worker} has died.\n{_cause_last(stacks)}")
        if self._folder:
            shutil.rmtree(self._folder)


def _cause_last(stacks):
    if not stacks:
        return "It left no stacks, so it exited or was killed, as for lack of memory."
    cause, *parts = stacks.strip().split("\n\n")
    others = [part for part in parts if part.startswith("Thread")]
    return "\n\n".join([*others, cause, *(part for part in parts if part.startswith("Current"))])
