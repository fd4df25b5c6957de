"""Runs the examples' `fcd` and `python` as forks, which spares each a second of imports."""

import atexit
import contextlib
import gc
import json
import os
import runpy
import shlex
import socket
import socketserver
import sys
import tempfile
import traceback
from importlib import import_module
from pathlib import Path

from sqlalchemy.orm import configure_mappers

from fcd_app.cli import command_line, run
from tests.support.forks import Fork
from tests.support.programs import wait_until


@contextlib.contextmanager
def launching():
    """Gives a folder that stands in for `.venv/bin`."""
    # A socket's path may have only about 100 characters, which pytest's folders can exceed.
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        address = folder / "socket"
        for program in ("fcd", "python"):
            words = [sys.executable, "-IS", Path(__file__).with_name("stand_in.py"), address]
            call = shlex.join(map(str, [*words, program]))
            (folder / program).write_text(f'#!/bin/sh\nexec {call} "$@"\n')
            (folder / program).chmod(0o700)
        (folder / "activate").write_text(f'PATH="{folder}:$PATH"\n')
        process = Fork(_serve, [address], os.environ, folder / "log")
        try:
            wait_until(address.exists, "the launcher")
            yield folder
        finally:
            process.terminate()
            process.wait()


def _serve():
    command_line(None)  # imports every command
    import_module("icsapi.http")
    configure_mappers()
    gc.freeze()
    _Launcher(sys.argv[1], _Call).serve_forever()


class _Launcher(socketserver.ForkingMixIn, socketserver.UnixStreamServer):
    pass


class _Call(socketserver.StreamRequestHandler):
    def handle(self):
        _, streams, _, _ = socket.recv_fds(self.request, 1, 3)
        call = json.loads(self.rfile.readline())
        _adopt(streams)
        os.chdir(call["folder"])
        os.environ.clear()
        os.environ.update(call["environment"])
        self.wfile.write(f"{os.getpid()}\n".encode())
        program = run if call["program"] == "fcd" else _run_script
        status = program(call["arguments"])
        atexit._run_exitfuncs()
        sys.stdout.flush()
        sys.stderr.flush()
        self.wfile.write(f"{status}\n".encode())


def _adopt(streams):
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    sys.stdin = os.fdopen(0, encoding="utf-8")
    sys.stdout = os.fdopen(1, "w", encoding="utf-8")
    sys.stderr = os.fdopen(2, "w", encoding="utf-8", buffering=1)


def _run_script(arguments):
    sys.argv = arguments
    try:
        runpy.run_path(arguments[0], run_name="__main__")
    except Exception:
        traceback.print_exc()
        return 1
    return 0
