"""The console switches a feed's cleaning on, and tells of each repair."""

import pytest


@pytest.mark.slow
def test_a_repair_shows_on_the_message_and_on_the_record(console):
    erp, crm, steward = console.app(), console.app(), console.person()
    land = {"term": "land", "values": ["DE"], "fix": {"map": {"<b>D": "DE"}}}
    feed = console.server.feed(erp, crm, {"key": ["id"], "rules": [land]})
    steward.post(f"/feeds/{feed}/settings", {"rule_set": feed, "clean": "on"})
    assert "Cleaned by the rules" in steward.get(f"/feeds/{feed}").text
    message = erp.client.result(erp.client.publish([{"id": "1", "land": "<b>D"}], crm.name)).id
    assert "Cleaning changed 1 value in 1 record" in steward.get(f"/messages/{message}").text
    assert "land,<b>D,DE" in steward.get(f"/messages/{message}/changes.csv").response.text
    page = steward.get("/records", feed=feed, record="1")
    assert "Repaired from “<b>D” to “DE” by land.fix.map (fix)" in page.text
