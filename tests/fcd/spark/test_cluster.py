"""Spark from a process of its own: on a real standalone cluster, and where it cannot run."""

import filecmp
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path

import httpx
import pytest

from tests.support.long_form import only_in_long_form
from tests.support.programs import FCD, ROOT, free_port, wait_until

BIN = Path(sys.executable).parent
SPARK = Path(find_spec("pyspark").origin).with_name("bin")
ON_LOOPBACK = {
    "SPARK_LOCAL_IP": "127.0.0.1",
    "PYSPARK_PYTHON": sys.executable,
    "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}",
}


@contextmanager
def daemon(folder, kind, *arguments):
    command = [SPARK / "spark-class", f"org.apache.spark.deploy.{kind}", "--host", "127.0.0.1"]
    variables = os.environ | ON_LOOPBACK | {"SPARK_LOCAL_DIRS": str(folder)}
    with (folder / "spark.log").open("ab") as log:
        process = subprocess.Popen(
            [*command, *map(str, arguments)], env=variables, stderr=log, start_new_session=True
        )
    try:
        yield process
    finally:
        kill_with_its_executors(process)


def kill_with_its_executors(process):
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def answer_of(url):
    with suppress(httpx.TransportError, ValueError):
        return httpx.get(url, verify=False).json()
    return {}


class Cluster:
    def __init__(self):
        self.port, self.page = free_port(), free_port()
        self.master = f"spark://127.0.0.1:{self.port}"

    def worker(self, folder):
        size = ["--cores", 1, "--memory", "1g", "--webui-port", free_port()]
        return daemon(folder, "worker.Worker", *size, "--work-dir", folder / "work", self.master)

    def state(self):
        return answer_of(f"http://127.0.0.1:{self.page}/json/")

    def wait_for_workers(self, count):
        wait_until(lambda: self.state().get("aliveworkers") == count, "the workers", 120)

    def applications(self):
        told = self.state()
        return {each["id"]: each for each in told["activeapps"] + told["completedapps"]}


@pytest.fixture(scope="module")
def cluster(java, tmp_path_factory):
    """A master and one worker."""
    folder, cluster = tmp_path_factory.mktemp("cluster"), Cluster()
    with (
        daemon(folder, "master.Master", "--port", cluster.port, "--webui-port", cluster.page),
        cluster.worker(folder),
    ):
        yield cluster


@only_in_long_form
def test_a_job_is_right_although_one_of_two_workers_is_killed(cluster, tmp_path):
    subprocess.run([sys.executable, ROOT / "bench/workload.py", "500000", tmp_path], check=True)
    check = ["check", "suppliers.csv", "--rules", "rules.yaml", "--findings", "--out"]
    subprocess.run([FCD, *check, "local"], cwd=tmp_path, capture_output=True)
    master, jobs = cluster.master, free_port()

    def executors_with_blocks():
        api = f"http://127.0.0.1:{jobs}/api/v1/applications"
        applications = answer_of(api)
        listed = answer_of(f"{api}/{applications[0]['id']}/executors") if applications else []
        return [each for each in listed if each["id"] != "driver" and each["diskUsed"]]

    with cluster.worker(tmp_path) as doomed:
        cluster.wait_for_workers(2)
        submit = [SPARK / "spark-submit", "--master", master, "--conf", "spark.ui.enabled=true"]
        submit += ["--conf", f"spark.ui.port={jobs}", "--conf", "spark.ui.liveUpdate.period=0"]
        submit += ["--conf", "spark.scheduler.minRegisteredResourcesRatio=1"]
        submit += ["--total-executor-cores", "2", ROOT / "app/fcd_app/__main__.py"]
        with subprocess.Popen(
            [*submit, *check, "spark", "--engine", "spark"],
            cwd=tmp_path,
            env=os.environ | ON_LOOPBACK,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        ) as job:
            with ThreadPoolExecutor(1) as pool:
                output = pool.submit(job.stdout.read)
                wait_until(
                    lambda: len(executors_with_blocks()) == 2 or output.done(), "blocks", 240
                )
                kill_with_its_executors(doomed)
            assert "Lost executor" in output.result(), output.result()[-3000:]
    assert job.returncode == 1, output.result()[-3000:]
    names = ["passed.csv", "quarantined.csv", "findings.csv"]
    assert (
        filecmp.cmpfiles(tmp_path / "local", tmp_path / "spark", names, shallow=False)[0] == names
    )


WITHOUT = "import sys; sys.modules[{!r}] = None; from fcd_app.cli import main; main()"


@pytest.mark.parametrize(
    ("absent", "variables", "location", "says"),
    [
        ("pyspark", {}, "in.csv", "pip install 'fcd-firewall[spark]'"),
        ("hdfs_native", {}, "hdfs://127.0.0.1:{port}/in.csv", "pip install 'fcd-firewall[hdfs]'"),
        ("nothing", {"JAVA_HOME": "", "PATH": ""}, "in.csv", "needs Java 17"),
        ("nothing", {"FCD_SPARK_MASTER": "spark://127.0.0.1:{port}"}, "in.csv", "no Spark answers"),
        ("nothing", {"FCD_SPARK_MASTER": "nonsense"}, "in.csv", "check FCD_SPARK_MASTER"),
        ("nothing", {}, "hdfs://127.0.0.1:{port}/in.csv", "HDFS does not answer"),
        ("nothing", {}, "none/*.csv", "no file is there"),
    ],
)
def test_what_is_lacking_is_said_in_one_line(java, tmp_path, absent, variables, location, says):
    (tmp_path / "in.csv").write_text("a\n1\n")
    port = free_port()
    arguments = ["check", location.format(port=port), "--engine", "spark", "--out", "out"]
    done = subprocess.run(
        [sys.executable, "-c", WITHOUT.format(absent), *arguments],
        cwd=tmp_path,
        env=os.environ | ON_LOOPBACK | {k: v.format(port=port) for k, v in variables.items()},
        capture_output=True,
        text=True,
    )
    (line,) = done.stderr.splitlines()
    assert (done.returncode, says in line, (tmp_path / "out").exists()) == (2, True, False), line


ASKED_FOR = """
from fcd.spark.session import session
import sys
print(*map(session(sys.argv[1]).conf.get, ["spark.cores.max", "spark.executor.memory"]))
"""


def test_the_options_for_executors_reach_the_cluster(cluster):
    cluster.wait_for_workers(1)
    earlier = cluster.applications()
    options = "--total-executor-cores 1 --executor-memory 600m pyspark-shell"
    done = subprocess.run(
        [sys.executable, "-c", ASKED_FOR, cluster.master],
        env=os.environ | ON_LOOPBACK | {"PYSPARK_SUBMIT_ARGS": options},
        capture_output=True,
        text=True,
    )
    assert done.stdout.split() == ["1", "600m"], done.stderr
    new = [each for name, each in cluster.applications().items() if name not in earlier]
    assert [each["memoryperexecutor"] for each in new] == [600]
