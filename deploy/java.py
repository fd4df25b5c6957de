"""Java servers run from Maven's jars. They need Java 17 or later, and Maven once."""

import hashlib
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def jars(name: str) -> Path:
    """Fetch the jars, once for each version of the pom. The folder appears whole or not at all."""
    pom = ROOT / "deploy" / name / "pom.xml"
    folder = ROOT / "build" / f"{name}-{hashlib.sha256(pom.read_bytes()).hexdigest()[:12]}"
    if not folder.exists():
        folder.parent.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            fetched = Path(scratch) / "jars"
            goal = ["dependency:copy-dependencies", f"-DoutputDirectory={fetched}"]
            subprocess.run(["mvn", "--batch-mode", "--quiet", "--file", pom, *goal], check=True)
            if not folder.exists():  # another process may have been quicker
                fetched.rename(folder)
    return folder


def free_ports(count: int) -> list[int]:
    probes = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [probe.getsockname()[1] for probe in probes]
    for probe in probes:
        probe.close()
    return ports


class JavaServer:
    """A Java server keeps all its files in one folder, which is on its classpath too."""

    def __init__(self, name: str, folder: Path, heap: str) -> None:
        self.folder, self._name = folder, name
        self._java = ["java", f"-Xmx{heap}", "-XX:TieredStopAtLevel=1", "-cp", f".:{jars(name)}/*"]
        self.processes: list[subprocess.Popen[bytes]] = []

    def stop(self) -> None:
        for process in self.processes:
            process.terminate()
        for process in self.processes:
            process.wait()

    def kill(self) -> None:
        for process in self.processes:
            process.kill()
            process.wait()

    def _prepare(self, *arguments: str) -> None:
        if self._launch(*arguments).wait():
            raise RuntimeError(f"{self._name} could not be formatted:\n{self._log()}")

    def _wait_until(self, answers: Callable[[], bool]) -> None:
        deadline = time.monotonic() + 120
        while all(each.poll() is None for each in self.processes) and time.monotonic() < deadline:
            if answers():
                return
            time.sleep(0.1)
        self.kill()
        raise RuntimeError(f"{self._name} did not start:\n{self._log()}")

    def _launch(self, *arguments: str) -> subprocess.Popen[bytes]:
        with (self.folder / "log").open("ab") as log:
            return subprocess.Popen(
                [*self._java, *arguments],
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def _log(self) -> str:
        return (self.folder / "log").read_text()[-3000:]
