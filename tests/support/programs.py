"""Programs that the tests need from the machine."""

import os
import shutil
import socket
import sys
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
FCD = str(Path(sys.executable).with_name("fcd"))


def lacking(reason):
    """On a user's machine the test is skipped. CI must have everything."""
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


def program(*names, also_in=()):
    path = os.pathsep.join([os.environ["PATH"], *map(str, also_in)])
    found = next(filter(None, (shutil.which(name, path=path) for name in names)), None)
    return found or lacking(f"{names[0]} is not installed")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, what, seconds=60):
    """A look that takes long is made less often, or it would starve what it waits for."""
    began = time.monotonic()
    deadline = began + seconds
    while not (result := condition()):
        if (ended := time.monotonic()) > deadline:
            raise TimeoutError(f"waited {seconds} s for {what}")
        time.sleep(min(0.02 + 3 * (ended - began), 0.2))
        began = time.monotonic()
    return result
