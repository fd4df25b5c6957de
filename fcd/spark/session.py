"""Spark is started once and kept warm, and its failures are told in one line."""

import os
import re
import shutil
import socket
import sys
import tempfile
import threading
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from typing import TYPE_CHECKING

from fcd.errors import FcdError, OutputError

if TYPE_CHECKING:
    from pyspark import SparkContext
    from pyspark.sql import SparkSession

_SECONDS_TO_CONNECT, _SECONDS_FOR_AN_EXECUTOR = 5, 120
_DEFAULTS = {
    "spark.app.name": "fcd",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    # Each task has a core of its own, and Polars would take them all.
    "spark.executorEnv.POLARS_MAX_THREADS": "1",
}
_ON_THIS_MACHINE = {"spark.driver.bindAddress": "127.0.0.1", "spark.driver.host": "127.0.0.1"}
_RAISED = re.compile(r"^(?:\w+\.)*(\w+(?:Error|Exception))(?:: (.*))?$", re.MULTILINE)
# The texts of these errors may be shown, since they quote no record.
_QUOTES_NO_VALUE = (
    "DamagedError",
    "FcdError",
    "InputError",
    "OutputError",
    "OSError",
    "FileNotFoundError",
    "PermissionError",
    "RuleError",
)

_starting = threading.Lock()


class SparkOutageError(OutputError):
    """The cluster is away, so the same job may succeed later."""


def session(master: str | None = None) -> "SparkSession":
    """Give this process's session. `master` counts only at the start, and beats spark-submit's."""
    if not (find_spec("pyspark") and find_spec("pyarrow")):
        raise FcdError("the Spark engine needs pyspark: pip install 'fcd-firewall[spark]'")
    from pyspark import SparkContext
    from pyspark.sql import SparkSession

    ignore_warning_about_pandas()
    with _starting, explained():
        if SparkContext._active_spark_context is None:
            _start(master)
        return SparkSession.builder.getOrCreate()


def ignore_warning_about_pandas() -> None:
    """Silence Spark's warning, since FCD hands it nothing of pandas'."""
    warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")


@contextmanager
def explained() -> Iterator[None]:
    """Turn Spark's errors into one line. They are pages of stack, which may quote a record."""
    from py4j.protocol import Py4JError
    from pyspark.errors import PySparkException

    try:
        yield
    except (Py4JError, PySparkException, ConnectionError) as error:
        if not _is_alive():
            _forget()
            raise SparkOutageError("Spark has stopped; see its cluster's log") from error
        raise _failure(str(error)) from error


def _start(master: str | None) -> None:
    from pyspark import SparkConf, SparkContext

    is_submitted = "PYSPARK_GATEWAY_PORT" in os.environ
    master = master or (None if is_submitted else "local[*]")
    is_local = (master or "").startswith("local")
    if is_local:
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    if master and master.startswith("spark://"):
        _refuse_if_unreachable(master)
    if not is_submitted:
        _launch_java(None if is_local else master)
    SparkContext._ensure_initialized()
    settings = SparkConf()
    settings = settings.setMaster(master) if master else settings
    for name, value in (_DEFAULTS | (_ON_THIS_MACHINE if is_local else {})).items():
        settings.setIfMissing(name, value)
    try:
        context = SparkContext(conf=settings)
    except Exception as error:
        cause = _first_line_of_java(str(error))
        raise FcdError(f"Spark cannot start: {cause}; check FCD_SPARK_MASTER") from error
    context.setLogLevel("ERROR")
    if (context.master or "").startswith("spark://"):
        _wait_for_an_executor(context)


def _launch_java(master: str | None) -> None:
    """Start the JVM. Unless it knows the master, it drops the options for a cluster."""
    from pyspark import SparkConf, SparkContext
    from pyspark.errors import PySparkException
    from pyspark.java_gateway import launch_gateway

    home = os.environ.get("JAVA_HOME")
    advice = "Spark needs Java 17 or later: install it (apt install default-jre-headless)"
    if not shutil.which(f"{home}/bin/java" if home else "java"):
        raise FcdError(f"{advice}, or correct JAVA_HOME" if home else advice)
    if SparkContext._gateway is not None:
        return
    settings = SparkConf().setMaster(master) if master else None
    with tempfile.TemporaryFile("w+") as log:
        try:
            gateway = launch_gateway(settings, popen_kwargs={"stdout": log, "stderr": log})  # type: ignore[no-untyped-call]
        except (PySparkException, OSError) as error:
            log.seek(0)
            text = log.read()
            if refusal := re.search("SparkException: (.*)", text):
                cause = f"Spark cannot start: {refusal[1]}; check FCD_SPARK_MASTER"
                raise FcdError(f"{cause} and PYSPARK_SUBMIT_ARGS") from error
            said = text.strip().rpartition("\n")[2].strip()
            raise FcdError(f"{advice}; this one does not start: {said}") from error
    SparkContext._ensure_initialized(gateway=gateway)


def _refuse_if_unreachable(master: str) -> None:
    """Raise at once if no master answers. Spark itself would try for a minute."""
    for address in master.removeprefix("spark://").split(","):
        host, _, port = address.rpartition(":")
        with suppress(OSError, ValueError, OverflowError):
            socket.create_connection((host.strip("[]"), int(port)), _SECONDS_TO_CONNECT).close()
            return
    raise SparkOutageError(f"no Spark answers at {master}; start it, or correct FCD_SPARK_MASTER")


def _wait_for_an_executor(context: "SparkContext") -> None:
    """Wait a limited time for an executor. A job would wait for ever."""
    if context.getConf().get("spark.dynamicAllocation.enabled") == "true":
        return
    end = time.monotonic() + _SECONDS_FOR_AN_EXECUTOR
    while len(context.statusTracker().getExecutorInfos()) < 2:  # the driver is listed too
        if time.monotonic() > end:
            cause = f"{context.master} gives no executor"
            context.stop()
            raise SparkOutageError(f"{cause}; start a worker, or free its cores and memory")
        time.sleep(0.1)


def _is_alive() -> bool:
    from pyspark import SparkContext

    with suppress(Exception):
        return not SparkContext._active_spark_context._jsc.sc().isStopped()  # type: ignore[union-attr]
    return False


def _forget() -> None:
    """Drop the session, so that the next job starts Spark anew, and a JVM if that has gone too."""
    from pyspark import SparkContext
    from pyspark.sql import SparkSession

    if context := SparkContext._active_spark_context:
        with suppress(Exception):
            context.stop()
    java = getattr(SparkContext._gateway, "proc", None)
    if java is not None and java.poll() is not None:
        SparkContext._gateway = SparkContext._jvm = None
    SparkContext._active_spark_context = None
    SparkSession._instantiatedSession = SparkSession._activeSession = None


def _failure(text: str) -> FcdError:
    """Word the last error in an executor's traceback that is not Spark's own wrapping."""
    raised = _RAISED.findall(text) if "Traceback" in text else []
    kind, cause = next((each for each in reversed(raised) if "Spark" not in each[0]), ("", ""))
    # A RuleError names a plug-in that an executor lacks, or cannot load.
    if kind != "RuleError" and ("ModuleNotFoundError" in text or "Cannot run program" in text):
        advice = "install fcd-firewall[spark] there, and name its Python in PYSPARK_PYTHON"
        return FcdError(f"Spark's executors cannot load FCD; {advice}")
    if kind in ("OSError", "OutputError"):
        return SparkOutageError(f"the Spark job failed: {cause}")
    if not kind and (condition := re.match(r"\[[A-Z_.]+\]", text)):  # of a user's DataFrame
        kind = condition[0]
    said = cause if kind in _QUOTES_NO_VALUE else kind or _first_line_of_java(text)
    return FcdError(f"the Spark job failed: {said}")


def _first_line_of_java(text: str) -> str:
    lines = [line for line in text.splitlines() if not line.startswith("An error occurred while")]
    return re.sub(r"^[:\s]*(?:[\w.$]+(?:Exception|Error): )*", "", next(iter(lines), ""))[:300]
