"""`python -m deploy.servers start|stop` runs Kafka and HDFS on loopback, without Docker."""

import os
import shutil
import signal
import subprocess
import sys
import time

from deploy.hdfs import Hdfs
from deploy.java import ROOT, JavaServer
from deploy.kafka import Broker

STATE = ROOT / ".servers"
PIDS, VARIABLES = STATE / "pids", STATE / "env"


def started() -> list[str]:
    return PIDS.read_text().split() if PIDS.exists() else []


def is_running(pid: str) -> bool:
    """Tell whether the server runs: it has not ended, and no other program has taken its id."""
    listed = subprocess.run(["ps", "-ww", "-o", "args=", "-p", pid], capture_output=True, text=True)
    return listed.stdout.startswith("java ") and str(ROOT / "build") in listed.stdout


def start() -> None:
    if absent := [name for name in ("java", "mvn") if not shutil.which(name)]:
        sys.exit(f"{absent[0]} is not installed; on Debian: apt install default-jre-headless maven")
    if not (VARIABLES.exists() and all(map(is_running, started()))):
        stop()
        for name in ("kafka", "hdfs"):
            (STATE / name).mkdir(parents=True)
        broker, hdfs = Broker(STATE / "kafka"), Hdfs(STATE / "hdfs")
        for server in (broker, hdfs):
            server.start()
            remember(server)
        VARIABLES.write_text(f"FCD_KAFKA={broker.address}\nFCD_BLOBS={hdfs.url}/fcd\n")
    print(VARIABLES.read_text(), end="")


def remember(server: JavaServer) -> None:
    with PIDS.open("a") as file:
        file.writelines(f"{process.pid}\n" for process in server.processes)


def stop() -> None:
    for pid in filter(is_running, started()):
        os.kill(int(pid), signal.SIGKILL)  # its data goes with it
        while is_running(pid):
            time.sleep(0.1)
    shutil.rmtree(STATE, ignore_errors=True)


if __name__ == "__main__":
    {"start": start, "stop": stop}[sys.argv[1]]()
