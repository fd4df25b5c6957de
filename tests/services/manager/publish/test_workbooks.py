"""Workbooks through a server."""

import io

import pytest

from icsapi.errors import Refused
from tests.fcd.readers.workbook.making import marks_of, read, sheets_of, xls, xlsx

SUPPLIERS = [["Firma", "Land"], ["Reiher", "Deutschland"], [None, "Frankreich"]]


@pytest.mark.slow
def test_a_workbook_goes_in_and_workbooks_come_out(fcd, server, erp, crm, monkeypatch):
    book = fcd.write("in.xlsx", xlsx(SUPPLIERS, Notes=[["read me"]]))
    rules = {"rules": [{"term": "Firma", "required": True}]}
    own = erp.client.result(erp.client.publish(book, crm.name, rules, sheet="Data"), 10)
    own.download("quarantined.xlsx", file := io.BytesIO())
    assert read(file.getvalue()).collect().to_dicts() == [{"Firma": None, "Land": "Frankreich"}]

    monkeypatch.setenv("FCD_URL", server.url)
    monkeypatch.setenv("FCD_TOKEN", crm.token)
    out = fcd("receive", "--out", "out", "--format", "xlsx").out
    assert read((out / "passed.xlsx").read_bytes()).collect().rows() == [("Reiher", "DE")]
    notes = marks_of((out / "quarantined.xlsx").read_bytes())[1]
    assert notes == {"A2": "name is missing (Firma.required)"}
    assert sheets_of((out / "findings.xlsx").read_bytes())["findings"][1][:2] == ["3", "2"]


@pytest.mark.slow
def test_a_feed_names_the_sheet_and_withholds_from_workbooks_too(fcd, server, erp, crm):
    feed = server.feed(erp, crm, {"rules": [{"term": "Firma", "required": True}]})
    server.command("feed", "set", feed, "--sheet", "2", "--withhold")
    erp.client.publish(fcd.write("in.xls", xls(SUPPLIERS, Notes=[["read me"]])), crm.name)
    result, heights = crm.client.receive(10), {}
    for name in ("passed", "quarantined", "findings"):
        result.download(f"{name}.xlsx", file := io.BytesIO())
        heights[name] = len(sheets_of(file.getvalue())[name]) - 1
    assert heights == {"passed": 1, "quarantined": 0, "findings": 0}


def test_a_feed_finds_the_sheet_and_never_takes_a_part_for_the_whole(fcd, server, erp, crm):
    server.feed(erp, crm, {"rules": [{"term": "Firma", "required": True}]})
    cover = [["Author", "Ann"], ["Version", "3"]]
    with pytest.raises(Refused, match=r"'January', 'Data' may hold the records.*--sheet"):
        erp.client.publish(fcd.write("a.xlsx", xlsx(SUPPLIERS, January=SUPPLIERS)), crm.name)
    erp.client.publish(fcd.write("b.xlsx", xlsx(SUPPLIERS, Cover=cover)), crm.name)
    assert crm.client.receive(10).passed["name"].to_list() == ["Reiher"]
