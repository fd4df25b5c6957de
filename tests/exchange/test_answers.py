"""A request gets what it asked for, whatever the provider sends."""

import base64
import csv
import io
import json
import re
import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

import polars as pl
import pytest

import icsapi
from fcd_manager.results.files import MEDIA_TYPES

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


def terms_of(frame):
    return frame.select(name for name in frame.columns if not name.startswith("dq_"))


def content_of(data):
    """All the text in a file, also in a packed one."""
    if data.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            return "".join(archive.read(name).decode() for name in archive.namelist())
    if data.startswith(b"PAR1"):
        return str(pl.read_parquet(data).to_dict(as_series=False))
    return data.decode(errors="replace")


class Exchange:
    def __init__(self, server, provider, requester):
        self.server, self.provider, self.requester = server, provider, requester

    def feed(self, rules, *options):
        return self.server.feed(self.provider, self.requester, rules, *options)

    def ask(self, *query, **demands):
        self.request_id = self.requester.client.request(self.provider.name, *query, **demands)
        return self

    def answer(self, records, rules=None):
        """The requester's result. A text is CSV."""
        records = self.server.write(".csv", records) if isinstance(records, str) else records
        self.id = self.provider.client.publish(records, rules=rules, request_id=self.request_id)
        result = self.requester.client.receive(30)
        assert (result.id, result.error) == (self.id, None)
        result.ack()
        return result

    @property
    def senders_report(self):
        return self.provider.client.result(self.id).report

    def all_that_is_received(self):
        http = self.requester.http
        replies = [http.get(f"/inbox/{self.id}/files/{name}") for name in MEDIA_TYPES]
        assert sum(reply.is_success for reply in replies) >= len(MEDIA_TYPES) - 2  # catalogues
        replies.append(http.get(f"/inbox/{self.id}").raise_for_status())
        return "".join(content_of(reply.content) for reply in replies)

    def all_that_is_stored(self):
        files = (self.server.home / "blobs" / "messages" / self.id).rglob("*")
        with closing(sqlite3.connect(self.server.home / "fcd.db")) as database:
            row = database.execute("SELECT envelope, result FROM messages WHERE id = ?", [self.id])
            stored = "".join(row.fetchone())
        for inline in re.findall(r'"inline":"([^"]+)"', stored):
            stored += str(pl.read_ipc_stream(base64.urlsafe_b64decode(inline)).rows())
        return stored + "".join(content_of(file.read_bytes()) for file in files if file.is_file())


@pytest.fixture
def plain(server):
    return Exchange(server, server.app(), server.app())


@pytest.fixture
def translated(server, erp, crm):
    return Exchange(server, erp, crm)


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
        assert [check["id"] for check in report["checks"]] == ["name.required", "country.values"]
        assert [term["term"] for term in report["iso25024"]] == ["name", "country", "city"]
        # Nine in ten have the required name, all have a country, and half have a city.
        assert report["completeness"] == pytest.approx(0.9 * 80 + 10 + 5)
    received = plain.all_that_is_received()
    assert "Supplier 299" in received
    assert [word for word in ("SECRET", "iban", "bank_code", "blocked") if word in received] == []
    stored = plain.all_that_is_stored()
    assert "Supplier 299" in stored
    assert "SECRET" not in stored


def test_an_answer_opens_no_case_and_enters_no_level(server, plain):
    feed = plain.feed(RULES)
    assert plain.ask(["name", "country", "city"]).answer(as_csv(EXPORT)).quarantined.height
    assert server.listed("case", "list", "--feed", feed) == []
    assert server.listed("levels", "--feed", feed) == []


def test_just_the_two_terms_that_were_asked_for(plain):
    plain.feed(RULES, "--withhold")
    result = plain.ask(["name", "country"]).answer("name,country\nReiher,DE\nHéron,FR\n")
    assert terms_of(result.passed).rows() == [("Reiher", "DE"), ("Héron", "FR")]
    assert (result.report["completeness"], result.report["warnings"]) == (100, [])
    assert result.report["left_out"] == {"records": 0, "terms": 0}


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


def test_a_required_term_that_the_answer_lacks_fails(translated):
    translated.feed({"rules": [{"term": t, "required": True} for t in ("Fax", "UStId", "Land")]})
    result = translated.ask(["name", "vat", "Fax"]).answer([{"Firma": "a"}])
    assert result.quarantined.select("dq_completeness", "dq_findings").rows() == [
        (20, "Fax.required; UStId.required")
    ]


def test_an_answer_with_none_of_the_terms(plain):
    result = plain.ask(["name"], min_completeness=1).answer("iban\nSECRET\n")
    assert (result.report["quarantined"], result.report["completeness"]) == (1, 0)
    assert "SECRET" not in plain.all_that_is_received()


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


def test_the_condition_reads_numbers_as_the_feed_does_and_sees_what_it_derives(plain):
    plain.feed({"decimal": ",", "derive": {"initial": "substr(name, 1, 1)"}})
    plain.ask([], "amount < 100 AND initial = 'a'")
    result = plain.answer('name,amount\nab,1.234\nac,"1,234"\nbc,1\n')
    assert terms_of(result.passed).rows() == [("ac", "1,234", "a")]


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


@pytest.mark.slow
def test_derived_terms_come_without_their_sources(plain):
    derive = {"code": "upper(secret_a)", "total": "secret_b * 2", "short": "substr(name, 1, 1)"}
    rules = [{"term": "total", "check": "total > budget"}, {"term": "code", "pattern": "X"}]
    plain.feed({"key": ["code"], "sensitive": ["secret_b"], "derive": derive, "rules": rules})
    plain.ask(["name", "total", "budget", "short", "theirs"])
    result = plain.answer(
        "name,secret_a,secret_b,budget\nab,k1,5,9\ncd,k2,0.617,2\n",
        rules={"derive": {"theirs": "secret_a || '!'", "unasked": "name"}},
    )
    assert terms_of(result.passed).to_dicts() == [
        {"name": "ab", "budget": "9", "code": "K1", "total": "10", "theirs": "k1!", "short": "a"}
    ]
    (example,) = result.report["checks"][0]["examples"]
    assert (example["key"], example["value"]) == ("K2", "***")
    assert result.report["completeness"] == 100
    assert "secret_" not in plain.all_that_is_received()


def test_a_derived_term_keeps_its_type_and_its_repeats(plain):
    derive = {"loud": "upper(tags)", "day": "CAST(seen AS DATE)"}
    rules = [{"term": "day", "max_age": "3d"}, {"term": "loud", "values": ["A"]}]
    plain.feed({"key": ["id", "site"], "derive": derive, "rules": rules})
    plain.ask(["loud", "day"], "seen < CURRENT_DATE")
    result = plain.answer([{"id": "1", "tags": ["a", "b"], "seen": "2020-01-01"}])
    assert terms_of(result.quarantined).to_dicts() == [
        {"id": "1", "loud": ["A", "B"], "day": "2020-01-01"}
    ]
    assert result.quarantined["dq_findings"].to_list() == ["day.max_age; loud.values"]
    assert (result.report["condition_tested"], result.report["warnings"]) == (True, [])


def test_a_derived_term_keeps_its_name_and_its_values_in_each_vocabulary(translated):
    derive = {"country": "substr(vat, 1, 2)"}
    rules = [{"term": "country", "values": ["DE"]}]
    translated.feed({"vocabulary": "crm", "derive": derive, "rules": rules})
    result = translated.ask(["country"]).answer("UStId\nDE1\nFR2\n")
    assert terms_of(result.passed).to_dicts() == [{"country": "DE"}]
    assert result.quarantined["country"].to_list() == ["FR"]


def test_a_requesters_rules_apply_but_ask_for_nothing_more(plain):
    plain.feed({"key": ["id"]})
    rules = {
        "key": ["iban"],
        "derive": {"copy": "iban", "loud": "upper(name)", "louder": "loud || '!'"},
        "rules": [
            {"term": "iban", "pattern": "x"},
            {"term": "louder", "pattern": "A!"},
            {"term": "id", "pattern": "S.*"},
        ],
    }
    plain.ask(["name", "copy"], rules=rules)
    result = plain.answer("id,name,iban\nS1,a,SECRET\nS2,b,SECRET\n3,a,SECRET\n")
    assert terms_of(result.passed).rows() == [("S1", "a", "A", "A!")]
    assert result.quarantined["dq_findings"].to_list() == ["louder.pattern", "id.pattern"]
    assert [each["id"] for each in result.report["not_run"]] == ["iban.pattern"]
    assert "SECRET" not in plain.all_that_is_received()


def test_a_requesters_limits_apply_to_what_it_gets(plain):
    plain.ask(["name"], "name = 'a'", rules={"dataset": {"min_records": 2}})
    result = plain.answer("name,b\na,1\nb,1\n", {"dataset": {"min_records": 2, "columns": ["b"]}})
    assert result.report["dataset"] == [
        {"id": "dataset.min_records", "reason": "the data set has 1 record, but needs at least 2"}
    ]


def test_a_misshapen_row_leaks_no_shifted_cell(plain):
    rows = ["a,SECRET,Ulm,DE", "b,Inc,SECRET,Bonn,DE", "SECRET,SECRET,SECRET,SECRET,SECRET"]
    sound = [f"c{n},SECRET,SECRET,FR" for n in range(9)]
    plain.ask(["name", "city"], "name <> 'SECRET' AND country <> 'FR'")
    result = plain.answer("\n".join(["name,iban,city,country", *rows, *sound, ""]))
    assert terms_of(result.passed).rows() == [("a", "Ulm")]
    assert result.quarantined.select("name", "city", "dq_findings").rows() == [
        ("b", None, "record.shape"),
        (None, None, "record.shape"),
    ]
    assert "SECRET" not in plain.all_that_is_received() + plain.all_that_is_stored()


def test_the_readers_warnings_reach_only_the_sender(plain):
    plain.ask(["name"]).answer("name,dq_findings,iban\na,,1\n")
    assert "dq_findings" in plain.senders_report["warnings"][0]
    assert (
        plain.requester.http.get(f"/inbox/{plain.id}").json()["result"]["report"]["warnings"] == []
    )


@pytest.mark.slow
def test_a_stewards_fix_adds_only_a_term_that_was_asked_for(server, plain):
    rules = [{"term": term, "required": True} for term in ("iban", "city")]
    feed = plain.feed({"key": ["id"], "rules": rules})
    plain.provider.client.publish([{"id": "S1", "name": "a"}], to=plain.requester.name)
    plain.requester.client.receive(10).ack()
    server.command("case", "fix", "S1", "--set", "iban=SECRET", "--set", "city=Ulm", "--feed", feed)
    plain.requester.client.receive(10).ack()

    result = plain.ask(["name", "city"]).answer([{"id": "S1", "name": "a"}])
    assert terms_of(result.passed).to_dicts() == [{"id": "S1", "name": "a", "city": "Ulm"}]
    assert "SECRET" not in plain.all_that_is_received() + plain.all_that_is_stored()


def test_a_strict_vocabulary_minds_only_what_travels(server):
    server.command("dictionary", "add", "exacting", "title", "--identifier", "S#NAME")
    server.command("dictionary", "vocabulary", "exacting", "--strict")
    exchange = Exchange(
        server, server.app("--vocabulary", "erp"), server.app("--vocabulary", "exacting")
    )
    result = exchange.ask(["title"]).answer("Firma,Fax,unheard of\na,b,c\n")
    assert terms_of(result.passed).to_dicts() == [{"title": "a"}]


@pytest.mark.parametrize("last", [0, 3, 70_000])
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


def test_the_summary_and_the_page_say_what_was_left_out(server, plain):
    plain.ask(["name"], "n > 1")
    file = server.write(".csv", "name,n,iban\na,1,x\nb,2,y\n")
    own = ["--as", plain.provider.name, "--wait", 30]
    said = "Left out, as not asked for: 1 record and 2 terms."
    printed = server.command("publish", file, "--answer", plain.request_id, *own)
    assert f"{said} The request's condition was tested." in printed
    assert said in server.command("receive", "--as", plain.requester.name)
    (item,) = plain.requester.http.get("/inbox").json()["items"]
    assert said in plain.requester.http.get(f"/inbox/{item['id']}/files/report.html").text
