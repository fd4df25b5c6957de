"""Stitches, suggestions, and the way from a concept to its columns."""

import pytest
from sqlmodel import select

from fcd.errors import FcdError, NotFoundError
from fcd_120.lineage.queries.concepts import columns_carrying
from fcd_120.lineage.stewardship.assignments import assign_concept, unassign_concept
from fcd_120.lineage.stewardship.stitches import NewStitch, add_stitch, list_stitches, remove_stitch
from fcd_120.lineage.stewardship.suggestions import suggest_stitches
from fcd_dictionary.terms.tables import Concept
from fcd_runtime.callers import OPERATOR
from fcd_runtime.storage.audit import AuditEntry
from tests.services.fcd120.lineage.telling import (
    Graph,
    about,
    dataset,
    derived,
    dropped,
    run,
    schema,
    source,
)


def audited(graph):
    with graph.database.read() as session:
        own = select(AuditEntry).filter_by(organization=graph.organization)
        return [(each.actor, each.action) for each in session.exec(own.order_by("number"))]


def test_two_names_become_one_data_set_until_that_is_undone(graph):
    graph.tell(run("j1", "a", [derived("b", x=[source("a.x")], y=[source("a.y")])]))
    graph.tell(run("j2", "B", [derived("c", x=[source("B.x")], y=[source("B.why")])]))
    stitch = graph.stitch("b", "B")
    assert graph.stitch("B", "b") == stitch
    assert graph.reach("c", "up") == graph.reach("c", "up", depth=2) == "B a b"
    assert [each.name for each in graph.trace("B", "up").same] == ["b"]
    assert (graph.reach("a:x", "down"), graph.reach("a:y", "down")) == ("B.x b.x c.x", "b.y")
    graph.stitch("b:y", "B:why")
    assert graph.reach("c:y", "up") == "B.why a.y b.y"
    graph.change(remove_stitch, stitch.id)
    assert (graph.reach("c", "up"), graph.reach("a:x", "down")) == ("B", "b.x")
    assert audited(graph) == [("person:sam", f"stitch.{v}") for v in ("added", "added", "removed")]


@pytest.mark.parametrize("kind", ["data_flow", "control_flow", "call"])
def test_one_job_leads_to_another(graph, kind):
    graph.tell(run("send", "a"), run("relay"), run("take", "other", "b"), run("use", "b", "c"))
    graph.stitch("send", "relay", kind)
    graph.stitch("relay", "take", kind)
    assert (graph.reach("a", "down"), graph.reach("c", "up")) == ("b c", "a b other")
    found = graph.trace("a", "down")
    assert sorted(each.kind for each in found.edges) == sorted(["data"] * 4 + [kind] * 2)
    assert graph.reach("other", "up") == ""


@pytest.mark.parametrize(
    ("stitch", "cause"),
    [("a a same", "to itself"), ("a j same", "two data sets"), ("a b call", "joins two jobs")],
)
def test_a_stitch_must_fit(graph, stitch, cause):
    graph.tell(run("j", "a", "b"))
    with pytest.raises(FcdError, match=cause):
        graph.stitch(*stitch.split())


def test_likely_matches_are_suggested_until_they_are_decided(graph):
    def suggested():
        return [(e.source.title, e.target.title) for e in graph.ask(suggest_stitches).items]

    written = [
        dataset("public.orders", schema=schema("id", "placed_on")),
        dataset("crm.people", schema=schema("name", "mail")),
        "/exports/Price-List.csv",
    ]
    read = [
        dataset("SHOP.PUBLIC.ORDERS", "warehouse", schema=schema("id", "PLACED_ON")),
        dataset("people", schema=schema("badge", "floor")),
        "price_list",
    ]
    graph.tell(run("j1", "", written), run("j2", read), run("copy", "x.items", "y.x.items"))
    prices = "/exports/Price-List.csv", "price_list"
    assert suggested() == [("public.orders", "SHOP.PUBLIC.ORDERS"), prices]
    graph.stitch("public.orders", "SHOP.PUBLIC.ORDERS")
    graph.stitch(*prices)
    graph.stitch(*prices, "different")
    assert list(map(set, suggested())) == [
        {"public.orders.placed_on", "SHOP.PUBLIC.ORDERS.PLACED_ON"}
    ]
    assert sorted(each.kind for each in graph.ask(list_stitches).items) == ["different", "same"]
    assert graph.trace("price_list", "up").same == []


def test_a_concept_reaches_the_columns_that_hold_its_values(graph):
    name, other = f"{graph.organization}#name", f"{graph.organization}#other"
    with graph.database.write() as session:
        session.add_all(
            Concept(identifier=e, organization=graph.organization) for e in (name, other)
        )

    def carrying(concept):
        return {each.title: each.basis for each in graph.ask(columns_carrying, concept).items}

    copies = derived(
        "c",
        same=[source("b.n")],
        hashed=[source("b.n", masking=True)],
        upper=[source("b.n", "TRANSFORMATION")],
    )
    graph.tell(
        run("j1", "a", [derived("b", n=[source("a.n")]), derived("gone", n=[source("a.n")])]),
        run("j2", "b", [copies]),
        run("j3", "c", [derived("d", n=[source("c.same")])]),
        about(dataset("b", fcd_concepts={"fields": {"n": {"concept": name}}})),
        about(dropped("gone"), 2),
    )
    whole = {"a.n": "copy", "b.n": "event", "c.same": "copy", "d.n": "copy"}
    assert (carrying(name), carrying(other)) == (whole, {})
    graph.change(assign_concept, graph.id("c:upper"), name)
    graph.change(assign_concept, graph.id("c:same"), other)
    assert carrying(name) == {"a.n": "copy", "b.n": "event", "c.upper": "steward"}
    assert carrying(other) == {"c.same": "steward", "d.n": "copy"}
    graph.change(unassign_concept, graph.id("c:same"))
    assert carrying(name) == whole | {"c.upper": "steward"}
    assert audited(graph)[-1] == ("person:sam", "column-concept.removed")
    with pytest.raises(NotFoundError, match="no concept"):
        carrying("unheard")


def test_not_even_the_operator_stitches_across_organizations(graph, database):
    other = Graph(database)
    for each in (graph, other):
        each.tell(run("j", "a"))
    new = NewStitch(kind="same", source=graph.id("a"), target=other.id("a"))
    with database.write() as session, pytest.raises(FcdError, match="of one organization"):
        add_stitch(session, OPERATOR, new)


def test_only_a_column_carries_a_concept(graph):
    graph.tell(run("j", "a"))
    with pytest.raises(FcdError, match="by a column, not by a data set"):
        graph.change(unassign_concept, graph.id("a"))
