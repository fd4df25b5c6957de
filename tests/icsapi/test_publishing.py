"""From `publish` to `receive`, through a real server."""

import gzip
import io
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from decimal import Decimal

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import icsapi
from tests.fcd.scoring.test_properties import random_case
from tests.support.long_form import sized
from tests.support.scoring import score

RECORDS = [
    {"Nummer": "1", "Firmenname": "Reiher", "Land": " Deutschland"},
    {"Nummer": "2", "Firmenname": "", "Land": "Atlantis"},
]
RULES = {
    "vocabulary": "crm",
    "key": ["id"],
    "rules": [{"term": "name", "required": True}, {"term": "country", "source": "iso3166-1"}],
}


def reasons(result):
    return [example["reason"] for check in result.report["checks"] for example in check["examples"]]


@pytest.mark.slow
def test_each_side_gets_the_result_in_its_own_terms_and_values(server, erp, crm):
    feed = server.feed(erp, crm, RULES)
    message_id = erp.client.publish(RECORDS, to=crm.name)
    theirs, own = crm.client.receive(10), erp.client.result(message_id, 10)

    assert (theirs.id, theirs.sender, theirs.feed) == (message_id, erp.name, feed)
    assert theirs.passed.to_dicts() == [
        {"id": "1", "name": "Reiher", "country": "DE"}
        | {"dq_record": 1, "dq_completeness": 100, "dq_accuracy": 100, "dq_findings": ""}
    ]
    assert theirs.quarantined["country"].to_list() == ["Atlantis"]
    assert own.passed.select(*RECORDS[0]).to_dicts() == [RECORDS[0] | {"Land": "Deutschland"}]
    for result in (theirs, own):
        assert result.quarantined["dq_findings"].to_list() == ["name.required; country.source"]
    assert reasons(theirs) == ["name is missing", "country is not in the list iso3166-1"]
    assert reasons(own) == ["Firmenname is missing", "Land is not in the list iso3166-1"]
    assert own.rules[0]["rules"]["rules"][0] == {"term": "Firma", "required": "true", "id": "name"}


def test_values_are_mapped_back_and_terms_come_in_the_receivers_language(server, erp, crm):
    crm.client.publish([{"name": "Ibis", "country": ["FR", "ES"]}], to=erp.name)
    assert erp.client.receive(10).passed.select("Firma", "Land").rows() == [
        ("Ibis", ["Frankreich", "ES"])
    ]
    french = server.app("--vocabulary", "crm", "--language", "fr")
    erp.client.publish(RECORDS, to=french.name)
    assert french.client.receive(10).passed.columns[:3] == ["id", "nom", "country"]


def test_untranslatable_terms_travel_under_their_own_names_and_join_the_queue(server, erp, crm):
    erp.client.publish([{"Firmen_Name": "a", "Telex": "b", "Fax": "c", "S#ID": "d"}], to=crm.name)
    result = crm.client.receive(10)
    assert result.passed.columns[:4] == ["Firmen_Name", "Telex", "Fax", "id"]
    assert len(result.report["warnings"]) == 3
    queue = {each["term"]: each for each in server.listed("dictionary", "unknown")}
    kinds = [
        (queue[term]["vocabulary"], queue[term]["kind"]) for term in ("Firmen_Name", "Telex", "Fax")
    ]
    assert kinds == [("erp", "unknown"), ("erp", "inactive"), ("crm", "nameless")]
    assert queue["Firmen_Name"]["suggestions"][0]["identifier"] == "S#NAME"


@pytest.mark.slow
def test_a_change_to_the_dictionary_or_the_rules_holds_for_the_next_message(server, erp, crm):
    def deliver():
        erp.client.publish([{"Kurzname": "x"}], to=crm.name)
        result = crm.client.receive(10)
        result.ack()
        return result.passed.columns[0], result.report["passed"]

    server.command("lists", "add", "short-names", server.write(".csv", "code\nx\n"))
    feed = server.feed(erp, crm, {"rules": [{"term": "Kurzname", "source": "short-names"}]})
    assert deliver() == ("Kurzname", 1)
    server.command("dictionary", "add", "erp", "Kurzname", "--identifier", "S#NAME")
    assert deliver() == ("name", 1)
    server.command("lists", "add", "short-names", server.write(".csv", "code\ny\n"))
    assert deliver() == ("name", 0)
    server.command("feed", "set", feed, "--rules", server.write(".yaml", "rules: []"))
    assert deliver() == ("name", 1)
    server.command("rules", "rollback", feed)
    assert deliver() == ("name", 0)


@pytest.mark.parametrize("seed", range(sized(usual=5, long=25)))
def test_the_services_give_what_one_process_gives(server, seed):
    app = server.app()
    records, rules = random_case(seed)
    rules["dataset"] = {"max_quarantined": "80%"}
    result = app.client.result(app.client.publish(records, to=app.name, rules=rules), 10)
    expected = score(records, rules)
    rows = pl.concat([result.passed, result.quarantined]).sort("dq_record").to_dicts()
    assert rows == [{k: v for k, v in row.items() if k != "passed"} for row in expected.rows]
    for key in ("passed", "completeness", "accuracy", "checks", "dataset", "iso25024"):
        assert result.report[key] == expected.report[key]


@pytest.mark.slow
def test_a_large_message_goes_by_reference_and_its_files_equal_those_of_check(
    server, erp, crm, fcd, monkeypatch
):
    count = sized(usual=110_000, long=300_000)  # three batches at least
    lines = (
        f"{n % (count - 10)},Firma {n} & Söhne,{'Deutschland' if n % 7 else 'X'}\n"
        for n in range(count)
    )
    data = server.write(".csv", "Nummer,Firma,Land\n" + "".join(lines))
    rules = RULES | {
        "derive": {"code": "country || id"},
        "rules": [*RULES["rules"], {"term": "id", "unique": True}],
    }
    server.feed(erp, crm, rules)
    erp.client.publish(data, to=crm.name)
    result = crm.client.receive(60)
    monkeypatch.setenv("FCD_HOME", str(server.home))
    fcd(
        "check",
        data,
        "--rules",
        server.write(".yaml", rules),
        "--from",
        "erp",
        "--to",
        "crm",
        "--out",
        "out",
    )
    for name in ("passed.csv", "quarantined.csv"):
        file = io.BytesIO()
        result.download(name, file)
        assert file.getvalue() == (fcd.folder / "out" / name).read_bytes()
    crm.client.close()
    assert result.passed.row(0)[:4] == ("10", "Firma 10 & Söhne", "DE", "DE10")
    assert result.passed.height + result.quarantined.height == count
    assert not (server.home / "blobs" / "messages" / result.id / "work").exists()


@pytest.mark.parametrize(
    "make", [list, pl.DataFrame, pl.LazyFrame, pd.DataFrame, pa.Table.from_pylist]
)
def test_records_may_be_dicts_or_any_table(server, make):
    app = server.app()
    records = [{"kg": 1.234, "day": date(2024, 3, 1), "eur": Decimal("1.50"), "note": None}]
    rules = {
        "decimal": ",",
        "rules": [{"term": t, "type": "number", "max": 2} for t in ("kg", "eur")],
    }
    result = app.client.result(app.client.publish(make(records), to=app.name, rules=rules), 10)
    assert result.passed.row(0)[:4] == ("1.234", "2024-03-01", "1.50", None)


@pytest.mark.slow
def test_a_file_is_read_with_the_feeds_options_and_may_be_gzipped(server, erp, crm):
    server.feed(erp, crm, None, "--columns", "Nummer,Firma", "--encoding", "windows-1252")
    path = server.folder / "export.dat.gz"
    path.write_bytes(gzip.compress("7;Köhler\n".encode("cp1252")))
    erp.client.publish(path, to=crm.name)
    assert crm.client.receive(10).passed.select("id", "name").rows() == [("7", "Köhler")]


@pytest.mark.slow
def test_rules_may_be_a_file_with_its_lists_or_a_registered_name(server, erp, crm):
    listed = server.write(".csv", "code\n1\n")
    rules = server.write(".yaml", {"rules": [{"term": "Nummer", "source": f"{listed.name}#code"}]})
    server.command("rules", "add", "numbers", rules)
    for given in (rules, str(rules), "numbers"):
        result = erp.client.result(erp.client.publish(RECORDS, to=crm.name, rules=given), 10)
        assert result.quarantined["Nummer"].to_list() == ["2"]


def test_pandas_ways_of_saying_missing_are_missing(erp):
    records = [{"a": float("nan"), "b": pd.NA, "c": pd.NaT}]
    assert erp.client.result(erp.client.publish(records, erp.name)).passed.row(0)[:3] == (None,) * 3


def test_no_records_are_a_broken_limit(erp, crm):
    result = erp.client.result(erp.client.publish([], to=crm.name), 10)
    assert [limit["id"] for limit in result.report["dataset"]] == ["dataset.min_records"]
    assert result.passed.is_empty()


@pytest.mark.slow
def test_the_same_id_and_content_is_accepted_once_and_other_content_is_a_conflict(server, erp, crm):
    with ThreadPoolExecutor(6) as pool:
        (message_id,) = set(
            pool.map(lambda _: erp.client.publish(RECORDS, crm.name, id="n/1"), range(6))
        )
    with pytest.raises(icsapi.Refused, match="other content under the id 'n/1'"):
        erp.client.publish(RECORDS[:1], to=crm.name, id="n/1")
    assert erp.client.result("n/1", 10).id == message_id
    other_id = server.app().client.publish(RECORDS, to=crm.name, id="n/1")
    assert [crm.client.receive(10).id for _ in range(2)] == [message_id, other_id]
    assert crm.client.receive(0.3) is None


@pytest.mark.slow
def test_a_withheld_record_shows_nowhere_in_the_receivers_copy(server, erp, crm):
    rules = {
        "rules": [
            {"term": "Firma", "max_length": 5},
            {"term": "Firma", "determined_by": ["Land"], "severity": "warn"},
        ]
    }
    server.feed(erp, crm, rules, "--withhold")
    records = [{"Firma": name, "Land": "DE"} for name in ("SECRET", "SECRET", "open")]
    message_id = erp.client.publish(records, to=crm.name)
    result = crm.client.receive(10)
    assert (result.withheld, result.quarantined.height, result.report["quarantined"]) == (
        True,
        0,
        2,
    )
    files = ("quarantined.csv", "result.xml", "findings.csv", "report.json", "report.html")
    for path in ("", *(f"/files/{name}" for name in files)):
        assert "SECRET" not in crm.http.get(f"/inbox/{message_id}{path}").raise_for_status().text
    assert erp.client.result(message_id).quarantined.height == 2


@pytest.mark.slow
def test_an_item_comes_again_until_it_is_acknowledged_or_set_aside(server, erp, crm):
    message_id = erp.client.publish(RECORDS, to=crm.name)
    assert crm.client.receive(10, lease=1).attempt == 1
    assert crm.client.receive(0) is None
    again = crm.client.receive(10)
    assert (again.id, again.attempt) == (message_id, 2)
    again.reject("no such cost centre")
    again.extend(0)
    assert crm.client.receive(0) is None
    rejected = {item["id"]: item["rejection"] for item in server.listed("feed", "rejected")}
    assert rejected[message_id] == "no such cost centre"
    server.command("feed", "requeue", message_id)
    last = crm.client.receive(10)
    last.ack()
    last.extend(0)
    assert crm.client.receive(0) is None


@pytest.mark.slow
def test_copies_of_a_receiver_take_a_feeds_results_in_turn(erp, crm):
    sent, applied = [erp.client.publish(RECORDS, to=crm.name) for _ in range(24)], []

    def apply_one(_number):
        result = crm.client.receive(20)
        applied.append((result.sequence, result.id))
        result.ack()

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(apply_one, sent))
    assert applied == list(enumerate(sent, 1))


@pytest.mark.slow
def test_several_results_at_once_and_the_whole_table(server, erp, crm):
    feed = server.feed(erp, crm, {"key": ["Nummer"]})
    for name in ("Ibis", "Kiwi", "Lori"):
        last = erp.client.publish([{"Nummer": "1", "Firma": name}], to=crm.name)
    erp.client.result(last)
    table = crm.client.export(feed)
    assert (table.sequence, table.key, table.records.rows()) == (3, ["id"], [("1", "Lori")])
    results = crm.client.receive_many(timeout=10)
    assert [each.passed["name"].item() for each in results] == ["Ibis", "Kiwi", "Lori"]
    crm.client.ack(results)
    results[0].extend(0)
    assert crm.client.receive_many(timeout=0) == []

    reply = crm.http.get(f"/feeds/{feed}/records")
    assert (reply.headers["fcd-sequence"], reply.json()["sequence"]) == ("3", 3)
    assert reply.json()["records"] == [{"id": "1", "name": "Lori"}]
    assert crm.http.get(f"/feeds/{feed}/records?format=csv").text == "id,name\n1,Lori\n"
    assert erp.http.get(f"/feeds/{feed}/records").status_code == 403


@pytest.mark.slow
def test_the_outbox_comes_in_pages(erp, crm):
    sent, listed, after = [erp.client.publish(RECORDS, to=crm.name) for _ in range(5)], [], {}
    for _ in range(3):
        page = erp.http.get("/messages", params={"limit": 2, **after}).json()
        listed += [item["id"] for item in page["items"]]
        after = {"after": page["next"]}
    assert (listed, page["next"]) == (sent, None)
    assert erp.http.get("/messages", params={"after": "x"}).status_code == 422


def test_every_failure_is_an_icsapi_error(server, erp):
    refusals = [
        lambda: erp.client.publish(RECORDS, to="nobody"),
        lambda: erp.client.publish("absent.csv", to=erp.name),
        lambda: erp.client.publish({"a": 1}, to=erp.name),
        lambda: erp.client.publish(RECORDS, to=erp.name, rules={"rule": []}),
        lambda: erp.client.publish(RECORDS, to=erp.name, rules="unregistered"),
        lambda: erp.client.request(erp.name, min_accuracy=101),
        lambda: erp.client.publish(RECORDS, to=erp.name, rules=[1]),
        lambda: erp.client.result("unsent"),
        lambda: icsapi.Client(server.url, token="wrong").receive(0),
        lambda: icsapi.Client("localhost:8000", token="t"),
    ]
    for call in refusals:
        with pytest.raises(icsapi.Refused):
            call()


def test_a_misspelt_option_is_refused_before_anything_is_sent():
    with (
        icsapi.Client("http://127.0.0.1:1", token="none") as client,
        pytest.raises(icsapi.Refused, match=r"unknown option 'delimeter'.*'delimiter'"),
    ):
        client.publish([{"a": "1"}], to="b", delimeter=";")
