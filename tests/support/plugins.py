"""Plug-ins that come and go within one test."""

import sys
from contextlib import contextmanager
from unittest import mock

from fcd.checks import KINDS
from fcd.readers import READERS
from fcd.values.identifiers import FORMATS


@contextmanager
def installed(site):
    """Inside the block, this process and the servers that it starts see the folder's packages."""
    _forget()
    try:
        with mock.patch.object(sys, "path", [*sys.path, str(site)]):
            yield
    finally:
        _forget()
        for module in site.glob("*.py"):
            sys.modules.pop(module.stem, None)


def write_plugin(site, name, source, **groups):
    """Write a distribution of one module, with lines such as `prefix = PREFIX` for each group."""
    info = site / f"{name}-1.0.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text(f"Name: {name}\nVersion: 1.0\n")
    lines = [
        f"[fcd.{group}]\n{points.replace('= ', f'= {name}:')}\n" for group, points in groups.items()
    ]
    (info / "entry_points.txt").write_text("".join(lines))
    (site / f"{name}.py").write_text(f"from fcd.plugins import *\n{source}\n")
    return site


def _forget():
    for registry in (KINDS, FORMATS, READERS):
        fresh = type(registry)(registry.interface)
        registry.__dict__ = fresh.__dict__
