"""`LONG_TESTS=1` repeats the tests with more cases, more seeds and larger inputs."""

import os

IS_ON = bool(os.environ.get("LONG_TESTS"))


def sized(*, usual, long):
    return long if IS_ON else usual
