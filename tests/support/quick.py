"""What `make quick` leaves out: the tests that need another maker's server, and the slow ones."""

import pytest

_SERVERS = {"broker", "postgresql", "mariadb", "mysql", "java", "browser"}
"""The fixtures that start one. Any fixture that is built on them counts too."""

is_on = False


def select(config, items):
    config.hook.pytest_deselected(items=[item for item in items if not _is_quick(item)])
    items[:] = filter(_is_quick, items)


def skip_if_on():
    """For a test that asks for its server only as it runs, as by a parameter."""
    if is_on:
        pytest.skip("`make test` runs it")


def seeds(*bounds):
    """As `range`, for a test on random data. `make quick` takes the first fifth."""
    numbers = range(*bounds)
    return [
        pytest.param(seed, marks=[pytest.mark.slow] if 5 * n >= len(numbers) else [])
        for n, seed in enumerate(numbers)
    ]


def only_first_quick(values):
    """For variants of one scenario, of which `make quick` takes the first."""
    return [pytest.param(v, marks=[pytest.mark.slow] if n else []) for n, v in enumerate(values)]


def _is_quick(item):
    return _SERVERS.isdisjoint(item.fixturenames) and not item.get_closest_marker("slow")
