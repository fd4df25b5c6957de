"""Every message that ends is recorded once, and the sums over the records are right."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import pytest
from sqlmodel import select

from fcd_120.exchanges.tables import Exchange
from fcd_120.exchanges.traffic import traffic
from fcd_manager.history.lineage import hand_over
from fcd_manager.results.service import fail
from tests.services.fcd120.exchanges.suppliers import Suppliers, viewer_of
from tests.support.cranked import firewall


def recorded(suppliers):
    with suppliers.manager.database.read() as session:
        rows = session.exec(select(Exchange).order_by(Exchange.number))
        return [(row.id, row.is_failed, row.records, row.passed) for row in rows]


@pytest.mark.slow
def test_each_end_is_recorded_once_despite_a_crash_and_rivals(fcd, monkeypatch, database_url):
    with firewall(fcd, monkeypatch, database_url) as wall:
        suppliers, context = Suppliers(wall).open(), wall.manager
        done, failed = [suppliers.accept() for _ in range(25)], suppliers.accept()
        fail(context.logs, failed, "measure130: it broke")
        wall.send(*wall.waiting)  # each goes round twice
        wall.run()

        def crash(session, batch):
            context.lineage.record(session, batch)
            raise SystemExit

        with pytest.raises(SystemExit):
            hand_over(context.database, context.store, replace(context.lineage, record=crash))
        assert recorded(suppliers) == []
        with ThreadPoolExecutor(3) as managers:
            list(
                managers.map(
                    partial(hand_over, context.database, context.store), [context.lineage] * 3
                )
            )

        assert recorded(suppliers) == [*((id, False, 3, 1) for id in done), (failed, True, 3, 0)]
        (feed,) = suppliers.ask(traffic)
        assert (feed.messages, feed.records, feed.passed) == (25, 75, 25)
        (receipt,) = suppliers.impact(rules="suppliers", version=1).receipts
        assert (receipt.messages, receipt.records, receipt.waiting) == (25, 75, 25)


def test_traffic_gives_the_concepts_and_the_levels_of_the_last_day(suppliers, clock):
    suppliers.open(receiver="partner").send("Nummer,Firma,Fax\nS1,Acme,0815\n")
    clock.advance(days=2)
    suppliers.send()

    (feed,) = suppliers.ask(traffic)
    assert (feed.source, feed.destination, feed.messages) == ("erp", "shop", 2)
    assert feed.completeness == pytest.approx((100 + 20 * 3 / 4 + 100) / 3)
    assert feed.accuracy == pytest.approx(200 / 3)
    concepts = {each.concept: each for each in feed.concepts}
    assert concepts["S#NAME"].completeness == pytest.approx(200 / 3)
    assert concepts["S#VAT"].accuracy == pytest.approx(200 / 3)
    assert concepts["S#FAX"].last_at == feed.first_at < concepts["S#ID"].last_at == feed.last_at
    assert (concepts["S#NAME"].term, feed.unmapped_terms) == ("Firma", ["Etikett"])

    (theirs,) = suppliers.ask(traffic, caller=viewer_of("partner"))
    assert "name" in [each.term for each in theirs.concepts]
    assert suppliers.ask(traffic, caller=viewer_of("stranger")) == []


@pytest.mark.slow
def test_traffic_names_a_concept_as_the_last_message_of_the_day_did(suppliers):
    suppliers.open()
    for term in ("FIRMA", "firma", "Firma", "FIRMA", "firma"):
        suppliers.send(f"Nummer,{term}\nS1,Acme\n")
        (feed,) = suppliers.ask(traffic)
        assert {each.concept: each.term for each in feed.concepts}["S#NAME"] == term


def test_a_payload_expires_only_once_its_counts_are_recorded(wall, suppliers, clock):
    wall.add_feed(None, "--keep-payloads", "1d")
    message = wall.publish("a\n1\n2\n")
    clock.advance(days=2)
    assert wall.fcd("expire", "--json").json[0]["payloads"] == 1
    assert recorded(suppliers) == [(message.id, False, 2, 2)]
