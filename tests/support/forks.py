"""Processes that start at once, as forks of one that has done the importing and nothing else."""

import gc
import multiprocessing
import os
import subprocess
import sys

# Of FCD, only what `fcd serve` imports itself, so that a forgotten import still shows.
_IMPORTED = [
    "fcd_app.cli",
    "fcd_app.server",
    "alembic.command",
    "confluent_kafka.admin",
    "psycopg",
    "sqlalchemy.dialects.mysql",
    "uvloop",
    "tests.support.server",
]
_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(_IMPORTED)


class Fork:
    """Runs `main` as a program would. It is handled like a `subprocess.Popen`.

    Its standard output goes to the file `printed`, beside the log.
    """

    def __init__(self, main, arguments, environment, log):
        self._arguments = [str(argument) for argument in arguments]
        given = main, self._arguments, dict(environment), log
        process = self._process = _CONTEXT.Process(target=_run, args=given, daemon=True)
        process.start()
        self.pid = process.pid

    # The fork server frees an ended child's id at once, and another's thread may have it by now.
    def terminate(self):
        if self.poll() is None:
            self._process.terminate()

    def kill(self):
        if self.poll() is None:
            self._process.kill()

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired(self._arguments, timeout)
        return self.poll()


def _run(main, arguments, environment, log):
    gc.freeze()  # a collection would copy every page that the fork shares
    os.environ.clear()
    os.environ.update(environment)
    with log.open("ab") as file:
        os.dup2(file.fileno(), sys.stderr.fileno())
    with log.with_name("printed").open("ab") as file:
        os.dup2(file.fileno(), sys.stdout.fileno())
    sys.argv = ["fcd", *arguments]
    main()
