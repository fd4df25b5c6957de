"""Follows a page as its reader would: in one shell, from the top of a clone."""

import contextlib
import functools
import os
import re
import shlex
import shutil
import signal
import subprocess
from dataclasses import dataclass

from tests.docs.pages import Block, blocks_of, shows
from tests.support.programs import ROOT, free_port, program

_PORT = re.compile(r"(?:(?<=--port )|(?<=127\.0\.0\.1:))\d{4}\b")
_ENDED = "@@ ended with"
_SECONDS_FOR_A_PAGE = 300


@dataclass
class Step:
    block: Block
    command: str
    wanted_status: int = 0
    status: int | None = None
    printed: str = ""


def follow(page, folder, programs, servers=""):
    """The page's steps, as they went. `servers` is what `make servers` would have noted."""
    steps = [step for block in blocks_of(page) for step in _steps_of(block)]
    if any(step.command.startswith("curl") for step in steps):
        program("curl")
    script = "".join(f'{step.command}\necho "{_ENDED} $?"\n' for step in steps)
    own_port = functools.cache(lambda _port: str(free_port()))
    script = _PORT.sub(lambda found: own_port(found[0]), script)
    transcript = _run(script, _clone(folder, programs, servers), programs)
    ended = re.findall(rf"(.*?){_ENDED} (\d+)\n", transcript, re.DOTALL)
    for step, (printed, status) in zip(steps, ended, strict=False):
        step.printed, step.status = printed, int(status)
    return steps


def faults_of(steps):
    """What went otherwise than the page says."""
    faults = [
        f"{step.block.place}: `{step.command}` ended with {step.status}:\n{step.printed}"
        for step in steps
        if step.status != step.wanted_status
    ]
    for block in {step.block.place: step.block for step in steps}.values():
        printed = "".join(step.printed for step in steps if step.block is block)
        if block.shown_output is not None and not shows(block.shown_output, printed):
            faults.append(f"{block.place}: it prints otherwise:\n{printed}")
    return faults


def _steps_of(block):
    if block.saved_as:
        return [Step(block, _writing(block.text, block.saved_as))]
    if not block.is_run:
        return []
    if block.language == "python":
        return [Step(block, f'{_writing(block.text, "example.py")} && "$PYTHON" example.py')]
    return [Step(block, command, status) for command, status in block.commands]


def _writing(text, name):
    return f"printf %s {shlex.quote(text)} > {name}"


def _clone(folder, programs, servers):
    """As `make install` leaves it, but with no more than the examples need."""
    clone = folder / "clone"
    shutil.copytree(ROOT / "examples", clone / "examples")
    for name in ("Makefile", "pyproject.toml", "constraints.txt"):
        shutil.copy2(ROOT / name, clone)
    (clone / ".venv").mkdir()
    (clone / ".venv" / "bin").symlink_to(programs)
    (clone / ".venv" / "installed").touch()
    (clone / ".servers").mkdir()
    (clone / ".servers" / "env").write_text(servers)
    return clone


def _run(script, clone, programs):
    """The script is the shell's input, so the shell that the sandbox opens reads on in it."""
    bash, transcript = program("bash"), clone.with_name("transcript")
    # `make test` has set these, and `make demo` would take itself for a part of it.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("MAKE")}
    environment |= {"SHELL": bash, "SHELLOPTS": "pipefail", "COLUMNS": "100"}
    environment |= {"TMPDIR": str(clone.parent), "PYTHON": str(programs / "python")}
    with transcript.open("w") as printed:
        shell = subprocess.Popen(
            [bash],
            cwd=clone,
            env=environment,
            stdin=subprocess.PIPE,
            stdout=printed,
            stderr=printed,
            start_new_session=True,
        )
    # A step that hangs is reported as one without a status.
    with contextlib.suppress(subprocess.TimeoutExpired):
        shell.communicate(script.encode(), _SECONDS_FOR_A_PAGE)
    with contextlib.suppress(ProcessLookupError):
        os.killpg(shell.pid, signal.SIGTERM)  # whatever the page has left running
    shell.wait()
    return transcript.read_text(encoding="utf-8")
