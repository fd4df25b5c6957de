import pytest

from icsapi import Refused
from tests.support.entities import RULES, firm, respelt
from tests.support.server import unique


@pytest.mark.slow
def test_an_application_asks_for_like_entities_and_takes_golden_records(server):
    source, receiver, shop = (server.app() for _ in range(3))
    feed, name = server.feed(source, receiver, RULES), unique("set")
    server.command("entity", "add", name, "--feed", feed)
    server.command("entity", "golden", "add", name, unique("golden"), "--to", shop.name)
    source.client.publish([firm(1), firm(2), firm(3), respelt(1, "A")], receiver.name)
    first = shop.client.receive(30)
    first.ack()
    ids = {tuple(keys): id for id, keys in first.passed["dq_entity", "dq_keys"].rows()}
    assert len(ids) == 3

    (found,) = source.client.entities_like(name, firm(1, "new"))
    assert (str(found.id), found.outcome) == (ids[f"{feed}/A", f"{feed}/S1"], "same")
    with pytest.raises(Refused, match="needs a role"):
        shop.client.entities_like(name, firm(1))

    source.client.publish([{"id": "S2", "dq_delete": "true"}], receiver.name)
    second = shop.client.receive(30)
    assert (second.sequence, second.removed.rows()) == (2, [(ids[(f"{feed}/S2",)],)])


@pytest.mark.slow
def test_a_sender_asks_and_learns_no_key_or_value_of_other_feeds(server):
    erp, crm, hub = (server.app() for _ in range(3))
    own, other, name = server.feed(crm, hub, RULES), server.feed(erp, hub, RULES), unique("set")
    for app, records in (crm, [firm(1), firm(2)]), (erp, [firm(2, "E2"), firm(3, "E3")]):
        app.client.result(app.client.publish(records, hub.name))
    server.command("entity", "add", name, "--feed", own, "--feed", other)
    found = [each for n in (1, 2, 3) for each in crm.client.entities_like(name, firm(n))]
    assert [(each.outcome, each.keys, each.golden) for each in found] == [
        ("same", [(own, "S1")], firm(1)),
        ("same", [(own, "S2")], {}),
        ("same", [], {}),
    ]
    assert found[0].evidence
    assert (found[2].evidence, found[2].explanation) == ([], "it is like a record of another feed")
