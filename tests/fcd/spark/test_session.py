"""Spark's errors become one line that quotes no record. A stand-in plays the JVM."""

from unittest.mock import Mock

import pytest

from fcd.errors import FcdError
from fcd.spark.session import SparkOutageError, explained

CALLING = "An error occurred while calling o1.collect.\n"


@pytest.fixture
def context(monkeypatch):
    running = Mock()
    running._jsc.sc().isStopped.return_value = False
    for name in ("_active_spark_context", "_gateway", "_jvm"):
        monkeypatch.setattr(f"pyspark.SparkContext.{name}", running)
    for name in ("_instantiatedSession", "_activeSession"):
        monkeypatch.setattr(f"pyspark.sql.SparkSession.{name}", running)
    return running


def explanation(text):
    from py4j.protocol import Py4JError

    with pytest.raises(FcdError) as raised, explained():
        raise Py4JError(text)
    return raised.value


@pytest.mark.parametrize(
    ("text", "says", "may_pass"),
    [
        (f"{CALLING}: java.io.IOException: no route\n\tat secret", "failed: no route", False),
        ("[CAST_INVALID_INPUT] The value 'secret' is no INT", "[CAST_INVALID_INPUT]", False),
        ("Traceback\nValueError: secret", "failed: ValueError", False),
        ("Traceback\nModuleNotFoundError: No module named 'fcd'", "cannot load FCD", False),
        ("Traceback\nOSError: the disk is full", "the disk is full", True),
    ],
)
def test_a_failed_job_is_explained_without_its_values(context, text, says, may_pass):
    error = explanation(text)
    assert says in str(error)
    assert "secret" not in str(error)
    assert isinstance(error, SparkOutageError) == may_pass


def test_a_jvm_that_has_gone_is_forgotten_so_that_the_next_job_starts_another(context):
    from pyspark import SparkContext
    from pyspark.sql import SparkSession

    context._jsc.sc.side_effect = context.stop.side_effect = ConnectionRefusedError
    context.proc.poll.return_value = -9
    assert isinstance(explanation("no answer"), SparkOutageError)
    assert SparkContext._active_spark_context is SparkContext._gateway is None
    assert SparkSession._instantiatedSession is None
