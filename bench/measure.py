"""Wall time and peak memory of whole processes, taken in turns so that noise hits all alike."""

import os
import platform
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

BENCH = Path(__file__).parent
FCD = str(Path(sys.executable).with_name("fcd"))


@dataclass(frozen=True)
class Measurement:
    seconds: float
    mebibytes: float
    output: str


def run_once(command, allowed=(0, 1)):
    # An installed package has its bytecode cached, so the measured one may too.
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
    os.sync()  # or this run would pay for writing out the last one's files
    with tempfile.TemporaryFile("w+") as output, tempfile.NamedTemporaryFile("r") as figures:
        launch = [sys.executable, "-S", BENCH / "launcher.py", figures.name, *command]
        subprocess.run(launch, stdout=output, env=environment, check=True)
        seconds, peak, status = map(float, figures.read().split())
        if status not in allowed:
            raise subprocess.CalledProcessError(int(status), command)
        output.seek(0)
        return Measurement(seconds, peak, output.read())


def compare(commands, repeats):
    """For each named command, its median time and its highest peak, after one run to warm up."""
    runs = {name: [] for name in commands}
    for _ in range(repeats + 1):
        for name, command in commands.items():
            runs[name].append(run_once(command))
    return {
        name: Measurement(
            statistics.median(run.seconds for run in each[1:]),
            max(run.mebibytes for run in each[1:]),
            each[-1].output,
        )
        for name, each in runs.items()
    }


def peers_python():
    folder = BENCH.parent / "build" / "peers"
    python = folder / "bin" / "python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    requirements = BENCH / "peers" / "requirements.txt"
    subprocess.run([python, "-m", "pip", "install", "--quiet", "-r", requirements], check=True)
    return python


def make_workload(rows, folder):
    subprocess.run([sys.executable, BENCH / "workload.py", str(rows), folder], check=True)


def check_command(folder):
    """For a workload that `make_workload` has written."""
    rules = ["--rules", folder / "rules.yaml"]
    return [FCD, "check", folder / "suppliers.csv", *rules, "--json", "--out", folder / "out"]


def print_ratios(results):
    """Against the first."""
    first = next(iter(results.values()))
    print("| Job | s | Ratio | Peak MiB |\n|---|--:|--:|--:|")
    for name, each in results.items():
        ratio = each.seconds / first.seconds
        print(f"| {name} | {each.seconds:.2f} | {ratio:.2f} | {each.mebibytes:.0f} |")


def cpu_seconds(processes):
    ticks = 0
    for process in processes:
        fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
        ticks += int(fields[11]) + int(fields[12])  # in user mode, and in the kernel
    return ticks / os.sysconf("SC_CLK_TCK")


def cpu_seconds_by_name(named_processes):
    """So far, with the benchmark's own and those of all else on the machine."""
    used = Counter({"the load": time.process_time()})
    for name, process in named_processes:
        used[name] += cpu_seconds([process])
    user, nice, system, _idle, _waiting, hard, soft = Path("/proc/stat").read_text().split()[1:8]
    busy = sum(map(int, (user, nice, system, hard, soft))) / os.sysconf("SC_CLK_TCK")
    used["broker, database and all else"] = busy - used.total()
    return used


def machine():
    return f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}"
