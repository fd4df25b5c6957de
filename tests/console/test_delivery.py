"""A steward confirms that records vanish, cancels a message, and delivers one again."""

import os
from unittest import mock

import pytest
from playwright.sync_api import expect

from fcd_app.installation import open_database
from fcd_app.settings import Settings
from tests.support.console import assert_usable
from tests.support.cranked import HandCrankedMesh
from tests.support.quarantine import Quarantine, supplier


def suppliers(count):
    return [supplier(f"S{number:02}") for number in range(count)]


def test_a_steward_confirms_just_the_number_that_was_shown(console, browser):
    held, steward = Quarantine(console, suppliers(20), "--snapshot"), console.person()
    held.publish(suppliers(12))
    viewer, address = console.person("viewer"), f"/feeds/{held.feed}"
    assert "lacks 8 records" in viewer.get(address).text
    assert "Let them vanish" not in viewer.get(address).text
    assert viewer.post(f"{address}/confirmation?records=8").status == 403

    held.publish(suppliers(10))
    assert "is 10 now; look again" in steward.post(f"{address}/confirmation?records=8").message
    page = console.tab(browser, steward)
    page.goto(f"/console{address}")
    assert_usable(page)
    page.get_by_role("button", name="Let them vanish").click()
    expect(page.locator("#messages")).to_contain_text("10 records vanished")
    expect(page.get_by_role("button", name="Let them vanish")).to_have_count(0)
    result = held.receiver.client.receive(30)
    assert result.removed["id"].to_list() == [f"S{number}" for number in range(10, 20)]
    assert f"Removed by {steward.name}" in steward.get(f"/messages/{result.id}").text


@pytest.mark.slow
def test_a_message_that_holds_up_its_feed_is_cancelled(console):
    held, steward = Quarantine(console, suppliers(1)), console.person()
    with mock.patch.dict(os.environ, console.server.settings), open_database(Settings()) as stored:
        stalled = HandCrankedMesh(stored, Settings()).client(held.sender.name, console.organization)
        stuck = stalled.publish([supplier("STUCK")], held.receiver.name)
    held.sender.client.result(held.sender.client.publish([supplier("LATER")], held.receiver.name))
    assert held.receiver.client.receive(0.3) is None
    address = f"/messages/{stuck}"
    assert steward.get(address).html.xpath(f"//form[@action='/console{address}/cancellation']")
    assert console.other_organization().person().post(f"{address}/cancellation").status == 404
    assert "It is cancelled" in steward.post(f"{address}/cancellation").message
    assert list(held.released()) == ["LATER"]


@pytest.mark.slow
def test_a_rejected_snapshot_is_replaced_by_todays_values(console):
    held, steward = Quarantine(console, suppliers(1), "--snapshot"), console.person()
    old = held.sender.client.publish([supplier("S00", name="Old")], held.receiver.name)
    held.receiver.client.receive(30).reject("the table was locked")
    held.publish([supplier("S00", name="New")])
    assert "as of today" in steward.post("/dead-letters", {"delivery": old}).message
    assert held.released()["S00"]["name"] == "New"
    assert "Rejected, and replaced" in steward.get(f"/messages/{old}").text
