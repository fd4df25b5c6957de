"""An answer holds only the records that meet the request's condition."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import polars as pl
import pytest

import icsapi
from tests.support.answers import terms_of


@pytest.mark.parametrize(
    ("where", "names"),
    [
        ("country = 'DE'", ["a"]),
        ("lower(country) LIKE 'f_'", ["b"]),  # only the requester's value is that short
        ("country IS NULL OR nom = 'a'", ["a", "c"]),
        ("country = 'ES'", []),
    ],
)
def test_the_condition_is_tested_in_the_requesters_terms_and_values(translated, where, names):
    translated.ask(["name"], where)
    result = translated.answer("Firma,Land\na,Deutschland\nb,Frankreich\nc,\n")
    assert terms_of(result.passed).to_dict(as_series=False) == {"name": names}
    for report in (result.report, translated.senders_report):
        assert report["left_out"] == {"records": 3 - len(names), "terms": 1}
        assert (report["condition_tested"], report["dataset"]) == (True, [])


@pytest.mark.parametrize(
    ("where", "reason"),
    [
        ("country = 'DE' AND name = 'a'", "the answer lacks the condition's term 'country'"),
        ("region = 'D'", "the answer lacks the condition's term 'region'"),
        ("soundex(name) = 'A000'", "is not supported"),
    ],
)
@pytest.mark.slow
def test_a_condition_that_cannot_be_tested_keeps_all_and_says_so(plain, where, reason):
    plain.feed({"derive": {"region": "substr(country, 1, 1)"}})
    result = plain.ask(["name"], where).answer("name\na\nb\n")
    assert result.passed["name"].to_list() == ["a", "b"]
    for report in (result.report, plain.senders_report):
        assert report["condition_tested"] is False
        assert reason in report["not_run"][0]["reason"]
    files = f"/inbox/{plain.id}/files"
    assert "condition was not tested" in plain.requester.http.get(f"{files}/report.html").text
    assert reason in plain.requester.http.get(f"{files}/result.xml").text


@pytest.mark.slow
def test_the_condition_reads_numbers_as_the_feed_does_and_sees_what_it_derives(plain):
    plain.feed({"decimal": ",", "derive": {"initial": "substr(name, 1, 1)"}})
    plain.ask([], "amount < 100 AND initial = 'a'")
    result = plain.answer('name,amount\nab,1.234\nac,"1,234"\nbc,1\n')
    assert terms_of(result.passed).rows() == [("ac", "1,234", "a")]


@pytest.mark.parametrize("last", [0, 3, 70_000])
@pytest.mark.slow
def test_files_by_reference_in_many_batches(server, plain, last):
    folder = Path(server.command("app", "folder", plain.provider.name).strip()) / "night"
    folder.mkdir()
    for part in range(3):
        numbers = range(40_000 * part, 40_000 * (part + 1))
        frame = pl.DataFrame({"iban": "SECRET", "n": numbers, "name": [f"N{n}" for n in numbers]})
        frame.write_csv(folder / f"{part}.csv")
    result = plain.ask(["name"], f"n >= {120_000 - last}").answer(icsapi.Stored("night"))
    wanted = [f"N{n}" for n in range(120_000 - last, 120_000)]
    assert terms_of(result.passed).to_dict(as_series=False) == {"name": wanted}
    assert result.report["left_out"] == {"records": 120_000 - last, "terms": 2}
    assert "SECRET" not in plain.all_that_is_stored()


def test_a_request_that_an_earlier_release_stored(server, translated):
    translated.ask(["name"], "country = 'DE'")
    with closing(sqlite3.connect(server.home / "fcd.db")) as database, database:
        demands = json.dumps({"rules": [], "levels": {}})
        database.execute(
            "UPDATE requests SET demands = ? WHERE id = ?", [demands, translated.request_id]
        )
    result = translated.answer("Firma,Land\na,Deutschland\nb,Frankreich\n")
    assert terms_of(result.passed).to_dicts() == [{"name": "a"}]
