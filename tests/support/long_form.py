"""`LONG_TESTS=1` repeats the tests with more cases, more seeds and larger inputs."""

import os

import pytest

IS_ON = bool(os.environ.get("LONG_TESTS"))

only_in_long_form = pytest.mark.skipif(not IS_ON, reason="it runs with LONG_TESTS=1")


def sized(*, usual, long):
    return long if IS_ON else usual
