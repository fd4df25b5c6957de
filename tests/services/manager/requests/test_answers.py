"""A request gets what it asked for, whatever the provider sends."""

import csv
import io

import pytest
from lxml import etree

from fcd.readers import ReadOptions, read_table
from fcd.readers.source import Source
from tests.support.answers import Exchange, terms_of
from tests.support.messages import NAMES

OTHERS = ["street", "zip", "phone", "email", "vat", "bic", "currency", "notes", "owner"]
EXPORT = [
    {
        "id": f"S{n}",
        "name": f"Supplier {n}" if n % 10 else "",
        "country": ["DE", "FR", "XX"][n % 3],
        "city": f"Town {n}" if n % 2 else "",
        "iban": f"SECRET{n}",
        **{term: f"SECRET {term}" for term in OTHERS},
    }
    for n in range(300)
]
RULES = {
    "key": ["id"],
    "sensitive": ["iban"],
    "derive": {"bank_code": "substr(iban, 1, 8)"},
    "dataset": {"min_records": 250, "max_quarantined": "5%", "columns": ["iban", "name"]},
    "lists": {"blocked": ["SECRET-LIST"]},
    "rules": [
        {"term": "id", "required": True, "unique": True, "scope": "feed"},
        {"term": "name", "required": True, "check": "name <> iban"},
        {"term": "country", "values": ["DE", "FR"]},
        {"term": "city", "required": True, "when": "iban IS NOT NULL"},
        {"term": "iban", "required": True, "format": "iban", "source": "blocked"},
        {"term": "bank_code", "pattern": r"\d+"},
        {"term": ["name", "iban"], "unique": True},
    ],
}


def as_csv(records):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(records[0]))
    writer.writeheader()
    writer.writerows(records)
    return text.getvalue()


@pytest.mark.slow
def test_three_terms_of_a_whole_export(plain):
    plain.feed(RULES, "--snapshot")
    result = plain.ask(["name", "country", "city"]).answer(as_csv(EXPORT))

    assert terms_of(result.passed).columns == ["id", "name", "country", "city"]
    good = [each["id"] for each in EXPORT if each["name"] and each["country"] != "XX"]
    assert result.passed["id"].to_list() == good
    assert result.quarantined.height == 300 - len(good)
    for report in (result.report, plain.senders_report):
        assert report["left_out"] == {"records": 0, "terms": 10}
        assert (report["condition_tested"], report["dataset"]) == (None, [])
        assert [check["id"] for check in report["checks"]] == [
            "name.required",
            "country.values",
            "id.required",
            "id.unique",
        ]
        assert [term["term"] for term in report["iso25024"]] == ["name", "country", "city"]
        # Nine in ten have the required name, all have a country, and half have a city.
        assert report["completeness"] == pytest.approx(0.9 * 80 + 10 + 5)
    received = plain.all_that_is_received()
    assert "Supplier 299" in received
    assert [word for word in ("SECRET", "iban", "bank_code", "blocked") if word in received] == []
    stored = plain.all_that_is_stored()
    assert "Supplier 299" in stored
    assert "SECRET" not in stored


@pytest.mark.slow
def test_an_answer_opens_no_case_and_enters_no_level(server, plain):
    feed = plain.feed(RULES)
    assert plain.ask(["name", "country", "city"]).answer(as_csv(EXPORT)).quarantined.height
    assert server.listed("case", "list", "--feed", feed) == []
    assert server.listed("levels", "--feed", feed) == []


@pytest.mark.slow
def test_just_the_two_terms_that_were_asked_for(plain):
    plain.feed(RULES, "--withhold")
    result = plain.ask(["name", "country"]).answer("name,country\nReiher,DE\nHéron,FR\n")
    assert terms_of(result.passed).rows() == [("Reiher", "DE"), ("Héron", "FR")]
    assert (result.report["completeness"], result.report["warnings"]) == (100, [])
    assert result.report["left_out"] == {"records": 0, "terms": 0}


@pytest.mark.slow
def test_a_request_without_terms_gets_all_under_every_check_but_no_limit(plain):
    plain.feed(RULES)
    result = plain.ask().answer(as_csv(EXPORT[:2]))
    assert terms_of(result.quarantined).columns == [*EXPORT[0], "bank_code"]
    assert "iban.format" in result.quarantined["dq_findings"][0]
    assert result.report["dataset"] == []


@pytest.mark.parametrize("feed", [None, {"terms": ["Fax"]}, {"vocabulary": "crm", "key": ["id"]}])
def test_a_term_that_the_answer_lacks_counts_against_completeness(translated, feed):
    if feed:
        translated.feed(feed)
    translated.ask(["nom", "vat", "Fax", "country"], min_completeness=60)
    result = translated.answer([{"Firma": "a", "Land": "Frankreich", "Telex": "1"}])
    assert result.quarantined.select("name", "country", "dq_completeness").rows() == [
        ("a", "FR", 50)
    ]


@pytest.mark.slow
def test_a_required_term_that_the_answer_lacks_fails(translated):
    translated.feed({"rules": [{"term": t, "required": True} for t in ("Fax", "UStId", "Land")]})
    result = translated.ask(["name", "vat", "Fax"]).answer([{"Firma": "a"}])
    assert result.quarantined.select("dq_completeness", "dq_findings").rows() == [
        (20, "Fax.required; UStId.required")
    ]


@pytest.mark.slow
def test_an_answer_with_none_of_the_terms(plain):
    result = plain.ask(["name"], min_completeness=1).answer("iban\nSECRET\n")
    assert (result.report["quarantined"], result.report["completeness"]) == (1, 0)
    assert "SECRET" not in plain.all_that_is_received()


@pytest.mark.slow
def test_paths_and_repeated_terms(plain):
    plain.feed({"rules": [{"term": "bank/bic", "required": True}]})
    records = [
        {"bank": {"iban": "1"}, "banker": "SECRET", "tags": ["x", "y"], "phones": ["1", "2"]},
        {"bank": {"iban": "SECRET"}, "banker": "SECRET", "tags": ["x"], "phones": []},
    ]
    result = plain.ask(["bank", "phones"], "tags = 'y'").answer(records)
    assert terms_of(result.quarantined).to_dicts() == [{"bank/iban": "1", "phones": ["1", "2"]}]
    assert result.quarantined["dq_findings"].to_list() == ["bank/bic.required"]


def test_a_renamed_term_brings_what_lies_under_it(translated):
    result = translated.ask(["vat"]).answer("UStId/Amt,UStId,Firma\n1,2,3\n")
    assert terms_of(result.passed).to_dicts() == [{"UStId/Amt": "1", "vat": "2"}]


def test_a_requesters_limits_apply_to_what_it_gets(plain):
    plain.ask(["name"], "name = 'a'", rules={"dataset": {"min_records": 2}})
    result = plain.answer("name,b\na,1\nb,1\n", {"dataset": {"min_records": 2, "columns": ["b"]}})
    assert result.report["dataset"] == [
        {"id": "dataset.min_records", "reason": "the data set has 1 record, but needs at least 2"}
    ]


@pytest.mark.slow
def test_a_strict_vocabulary_minds_only_what_travels(server):
    server.command("dictionary", "add", "exacting", "title", "--identifier", "S#NAME")
    server.command("dictionary", "vocabulary", "exacting", "--strict")
    exchange = Exchange(
        server, server.app("--vocabulary", "erp"), server.app("--vocabulary", "exacting")
    )
    result = exchange.ask(["title"]).answer("Firma,Fax,unheard of\na,b,c\n")
    assert terms_of(result.passed).to_dicts() == [{"title": "a"}]


@pytest.mark.slow
def test_the_summary_the_page_and_the_res_say_what_was_left_out(server, plain):
    plain.ask(["name"], "n > 1")
    file = server.write(".csv", "name,n,iban\na,1,x\nb,2,y\n")
    own = ["--as", plain.provider.name, "--wait", 30]
    said = "Left out, as not asked for: 1 record and 2 terms."
    printed = server.command("publish", file, "--answer", plain.request_id, *own)
    assert f"{said} The request's condition was tested." in printed
    assert said in server.command("receive", "--as", plain.requester.name)
    (item,) = plain.requester.http.get("/inbox").json()["items"]
    assert said in plain.requester.http.get(f"/inbox/{item['id']}/files/report.html").text
    res = plain.requester.http.get(f"/inbox/{item['id']}/files/result.xml").content
    verdict = etree.fromstring(res).find("m:verdict", NAMES)
    assert (verdict.get("left-out-records"), verdict.get("left-out-terms")) == ("1", "2")
    assert read_table(Source("res.xml", res), ReadOptions()).context.verdict.left_out_terms == 2


@pytest.mark.parametrize(
    ("unique", "names"), [(True, []), ("keep_last", ["b"]), (False, ["a", "b"])]
)
@pytest.mark.slow
def test_a_key_that_is_not_asked_for_is_treated_as_on_the_feed(plain, unique, names):
    plain.feed({"key": ["iban"], "rules": [{"term": "iban", "format": "iban", "unique": unique}]})
    sent = "iban,name\nBE68 5390 0754 7034,a\nbe68539007547034,b\nNL91 ABNA 0417 1643 00,c\n"
    passed = terms_of(plain.ask(["name"]).answer(sent).passed).rows()
    assert passed == [*(("BE68539007547034", each) for each in names), ("NL91ABNA0417164300", "c")]
