"""A program that was written against a release works with every later one."""

import pytest

from tests.release.listings import LISTINGS
from tests.release.record_surface import lacking, recorded


@pytest.fixture(scope="module", params=LISTINGS)
def listings(request):
    return recorded(request.param), LISTINGS[request.param]()


@pytest.mark.slow
def test_nothing_that_is_released_is_gone_or_changed(listings):
    released, today = listings
    assert lacking(released, today) == [], "users rely on these; keep them beside anything new"


def test_everything_new_is_recorded(listings):
    released, today = listings
    assert lacking(today, released) == [], (
        "if they are meant to last, and ask nothing new of an earlier caller,"
        " run: python -m tests.release.record_surface"
    )
