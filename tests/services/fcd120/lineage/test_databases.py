"""The log and the graph on SQLite, PostgreSQL and MariaDB."""

from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from fcd_120.lineage.log import read_log
from fcd_120.lineage.queries.concepts import columns_carrying
from fcd_120.lineage.queries.nodes import list_namespaces, search_nodes
from fcd_120.lineage.queries.runs import run_details
from fcd_120.lineage.rebuilding import rebuild
from fcd_120.lineage.stewardship.suggestions import suggest_stitches
from fcd_runtime.storage.pages import Paging
from tests.services.fcd120.lineage.telling import (
    Graph,
    dataset,
    derived,
    dropped,
    new_database,
    run,
    source,
)

AWKWARD = "🦆 '\"\\ %s " + "ß" * 3000


@pytest.mark.slow
def test_writers_at_once_lose_nothing_and_a_rebuild_changes_nothing(database_url):
    with new_database(database_url) as database:
        graph = Graph(database)
        follow_writers(graph)
        told = {
            "fcd_concepts": {"fields": {"x": {"concept": "c"}}},
            "dataQualityAssertions": {"assertions": [{"assertion": "\0", "success": False}]},
        }
        outputs = [derived("b", x=[source("a.x", description="\0")]), dataset("B", "DB", **told)]
        for day in (2, 1, 3):
            graph.tell(*(run(f"j{n}", ["a", AWKWARD], outputs, day, id="r") for n in range(25)))
        graph.tell(run("old", "z", "b", 1), run("old", "a", ["b", dropped("z")], 2))
        assert len(graph.ask(suggest_stitches).items) == 1
        graph.stitch("b", "B")
        before = answers(graph)
        assert before[:4] == [f"a {AWKWARD}", f"a z {AWKWARD}", ["B"], ["B.x", "a.x", "b.x"]]
        assert rebuild(database) == 40 + 75 + 2
        assert answers(graph) == before


def answers(graph):
    return [
        graph.reach("B", "up"),
        graph.reach("B", "up", at=1),
        [each.name for each in graph.ask(search_nodes, namespace="DB").items],
        sorted(each.title for each in graph.ask(columns_carrying, "c").items),
        graph.ask(list_namespaces, Paging()),
        graph.ask(run_details, "r"),
        *map(graph.details, ["B", "z", "j1", "b:x"]),
    ]


def follow_writers(graph):
    """Two writers send the same events, while a reader goes on from the last position it saw."""
    events = [run("shared", [f"in{n}"], "out", id="one") for n in range(40)]
    positions = [0]

    def write(own):
        for start in range(0, len(own), 4):
            graph.tell(*own[start : start + 4])

    def follow():
        with graph.database.read() as session:
            positions.extend(each.position for each in read_log(session, positions[-1]))

    with ThreadPoolExecutor(2) as pool:
        writers = [pool.submit(write, own) for own in (events, events[::-1])]
        while wait(writers, timeout=0.01).not_done:
            follow()
    assert [each.result() for each in writers] == [None, None]
    follow()
    assert positions == list(range(41))
    assert len(graph.trace("out", "up").datasets) == 40
