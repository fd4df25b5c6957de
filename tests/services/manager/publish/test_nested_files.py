"""A published XML or JSON file is read as `fcd check` reads it."""

import json
from contextlib import suppress

import pytest

from fcd.scoring.absent_terms import AbsentTermError
from fcd_runtime.reader_settings import ReaderSettings
from tests.support.catalogues import CLASS, irdi
from tests.support.scoring import read

XML = "<x><link><by>a</by></link><link><by>b</by></link><all><v><sku>1</sku></v></all></x>"
JSON = '{"links": [{"by": "a"}, {"by": "b"}], "all": {"v": {"sku": "1"}}}'


@pytest.mark.parametrize(("suffix", "content"), [(".xml", XML), (".json", JSON)])
def test_the_feeds_rules_show_where_the_records_are(server, suffix, content):
    sender, receiver = server.app(), server.app()
    server.feed(sender, receiver, {"rules": [{"term": "sku", "required": True}]})
    sent = sender.client.publish(server.write(suffix, content), to=receiver.name)
    assert sender.client.result(sent, timeout=20).passed["sku"].to_list() == ["1"]


def test_the_feeds_record_option_holds_for_files_and_not_for_a_programs_records(server):
    sender, receiver = server.app(), server.app()
    server.feed(sender, receiver, None, "--record", "all/v")
    own = [{"sku": "1", "size": {"mm": "4"}}]
    for records in (server.write(".xml", XML), server.write(".json", f"[{JSON}]"), own):
        sent = sender.client.publish(records, to=receiver.name)
        assert sender.client.result(sent, timeout=20).passed["sku"].to_list() == ["1"]


@pytest.mark.slow
def test_a_result_is_received_as_a_catalogue(server):
    sender, receiver = server.app(), server.app()
    sender.client.publish([{"class_ref": CLASS, irdi("A"): 4, "a<b": "x"}], to=receiver.name)
    out = server.folder / receiver.name
    arguments = ["--as", receiver.name, "--out", out, "--format", "iso29002", "--timeout", "20"]
    server.command("receive", *arguments)
    found = read((out / "passed.xml").read_bytes(), "in.xml").collect().to_dicts()
    assert found == [{"@class_ref": CLASS, irdi("A"): "4"}]
    assert "a<b" in (out / "passed.csv").read_text()
    (warning,) = json.loads((out / "report.json").read_text())["warnings"]
    assert "only the CSV files hold: a<b;" in warning


@pytest.mark.parametrize("odd", [{"c": {"code": "ZZ"}}, "ZZ"])
@pytest.mark.parametrize("others", [[], [{"id": "1", "p": {"c": "DE"}}]])
def test_a_programs_record_whose_nesting_escapes_the_rules_does_not_pass(wall, odd, others):
    wall.add_feed({"key": ["id"], "rules": [{"term": "p/c", "source": "iso3166-1"}]})
    with suppress(AbsentTermError):
        wall.accept([*others, {"id": "2", "p": odd}], reader=ReaderSettings(format="json"))
    assert [row["id"] for row in wall.released()] == [each["id"] for each in others]
