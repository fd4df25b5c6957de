"""Which tests one worker takes together, and which go first."""

import pytest

# The longest come first, so that no worker ends long after the other. Those of one line
# share servers, which each worker would else start for itself. Any other file goes alone.
_TOGETHER = [
    ("app/mesh/", "app/server/", "runtime/storage/"),
    ("runtime/bus/", "services/manager/connectors/front_door/"),
    ("fcd/spark/test_conformance.py", "fcd/spark/test_mesh.py"),
    (
        "icsapi/",
        "services/manager/delivery/test_against",
        "services/manager/history/test_nights.py",
        "services/fcd120/exchanges/test_mesh.py",
        "docs/test_kafka",
    ),
    ("console/",),
    ("docs/",),
    ("fcd/spark/test_cluster.py",),
]


def arrange(items):
    """For `--dist loadgroup --no-loadscope-reorder`."""
    items.sort(key=_rank)
    for item in items:
        rank = _rank(item)
        group = _TOGETHER[rank][0] if rank < len(_TOGETHER) else _file(item)
        item.add_marker(pytest.mark.xdist_group(group))


def end_servers_between(item, following):
    """A worker that leaves a line of `_TOGETHER` ends its servers, which are never quite idle."""
    if following and _rank(item) != _rank(following):
        item.session._setupstate.teardown_exact(None)  # as after the session's last test


def _rank(item):
    ranks = (rank for rank, paths in enumerate(_TOGETHER) if _file(item).startswith(paths))
    return next(ranks, len(_TOGETHER))


def _file(item):
    return item.nodeid.partition("::")[0].removeprefix("tests/")
