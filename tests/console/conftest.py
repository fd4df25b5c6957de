"""Tests of pages belong in this folder, where they share one server. See `support/console.py`."""

from tests.support.console import browser, console, console_server  # noqa: F401
