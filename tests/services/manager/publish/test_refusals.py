"""Bad input and every limit: a refusal names its cause, and stores nothing."""

import gzip
import io
import json

import polars as pl
import pytest

import icsapi
from tests.support.dictionaries import SUPPLIERS
from tests.support.server import Server

LIMITS = {
    "message_bytes": 900_000,
    "body_bytes": 20_000,
    "value_bytes": 1000,
    "terms": 20,
    "checks": 10,
    "depth": 5,
}


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    limits = {f"max_{name}": value for name, value in LIMITS.items()}
    with Server(tmp_path_factory.mktemp("small"), max_backlog=2, **limits) as server:
        server.command("dictionary", "import", server.write(".csv", SUPPLIERS))
        server.command("dictionary", "add", "strict", "name", "--identifier", "S#NAME")
        server.command("dictionary", "vocabulary", "strict", "--strict")
        server.app("--vocabulary", "crm", name="crm")
        server.app("--vocabulary", "strict", name="picky")
        server.erp = server.app("--vocabulary", "erp")
        yield server


def parquet(values):
    file = io.BytesIO()
    pl.DataFrame({"a": values}).write_parquet(file)
    return file.getvalue()


def streamed(content):
    yield content


def with_rules(rules):
    return {"files": {"records": ("in.csv", "a\n1\n"), "rules": ("r.yaml", rules)}}


def form(content, boundary="b"):
    kind = f"multipart/form-data; boundary={boundary}"
    return {"content": content, "headers": {"content-type": kind}}


REQUEST = '<md><head><type-message type="FCD.REQ1_2"/></head></md>'
RECORDS = ("in.csv", "a\n1\n")
PART = '--b\r\nContent-Disposition: form-data; name="records"\r\n\r\na\n1\n'
MANY_CHECKS = json.dumps({"rules": [{"term": f"t{n}", "required": True} for n in range(11)]})
FILE_SOURCE = (
    '<md><data-quality-rules><measure130><set term="a" source="log#a"/></measure130>'
    "</data-quality-rules></md>"
)
CASES = {
    "malformed XML": ({"content": "<md>\n<data></md>"}, 422, "line 2: not well-formed"),
    "against the schema": ({"content": "<md><head/></md>"}, 422, "breaks its schema"),
    "entities": ({"content": '<!DOCTYPE md [<!ENTITY e "x">]><md/>'}, 422, "entity"),
    "malformed JSON": ({"content": '[{"a": }]'}, 422, "not valid JSON"),
    "open quote": ({"content": 'a,b\n1,"2\n'}, 422, "line 2: a quote opens"),
    "empty": ({"content": ""}, 422, "empty"),
    "broken gzip": ({"content": gzip.compress(b"a\n1\n" * 99, mtime=0)[:-9]}, 422, "gzip"),
    "not a sender's type": (
        {"content": '<md><head><type-message type="FCD.REQ2_2"/></head></md>'},
        422,
        "only FCD",
    ),
    "no destination": ({"content": "a\n1\n", "params": {}}, 422, "no destination"),
    "unknown destination": (
        {"content": "a\n1\n", "params": {"to": "cmr"}},
        404,
        "nearest is 'crm'",
    ),
    "unknown feed": (
        {"content": "a\n1\n", "params": {"to": "crm", "feed": "f"}},
        404,
        "no feed 'f'",
    ),
    "no form": (form("a\n1\n"), 422, "the form"),
    "broken form": (form("--b\r\n: x\r\n\r\n"), 422, "the form cannot be read"),
    "long boundary": (form(PART, "b" * 999), 422, "the form cannot be read"),
    "form cut off": (form(PART), 422, "the form is cut off"),
    "unknown part": ({"files": {"records": RECORDS, "rule": RECORDS}}, 422, "and no 'rule'"),
    "no events": ({"files": {"records": RECORDS, "provenance": RECORDS}}, 422, "no list of events"),
    "long id": ({"content": "a\n1\n", "params": {"to": "crm", "id": "i" * 999}}, 422, "an id has"),
    "request to nobody": ({"content": REQUEST, "params": {}}, 422, "names no provider"),
    "rules beside a request": (
        {"files": {"records": ("in.xml", REQUEST), "rules": ("r.yaml", "key: [a]")}},
        422,
        "carries its rules inside",
    ),
    "unknown parameter": ({"content": "a\n1\n", "params": {"too": "crm"}}, 422, "too"),
    "one concept twice": ({"content": "Firma,Firmenname\n1,2\n"}, 422, "'Firma' and 'Firmenname'"),
    "one name twice": ({"content": "Firma,name\n1,2\n"}, 422, "'Firma' and 'name'"),
    "strict": (
        {"content": "Firma,Land\n1,2\n", "params": {"to": "picky"}},
        422,
        "no term for 'Land'",
    ),
    "faulty rules": (with_rules("\nrules: [{term: a, min: 1}]"), 422, "r.yaml, line 2"),
    "a file as a list": ({"content": FILE_SOURCE}, 422, "unknown list"),
    "a file in sent rules": (with_rules("rules: [{term: a, source: ../log}]"), 422, "unknown list"),
    "size": ({"content": "a\n" + "1\n" * 500_000}, 413, "max_message_bytes"),
    "size untold": ({"content": streamed(b"a\n" + b"1\n" * 500_000)}, 413, "max_message_bytes"),
    "size unpacked": (
        {"content": gzip.compress(b"a\n" + b"1\n" * 500_000)},
        413,
        "max_message_bytes",
    ),
    "size of Parquet": ({"content": parquet(["x" * 10] * 100_000)}, 413, "max_message_bytes"),
    "size of rules": (with_rules("#" * 30_000), 413, "max_body_bytes"),
    "value": ({"content": "a\n1\n" + "é" * 501}, 413, "line 3: a value has more than 1,000 bytes"),
    "value in a list": ({"content": json.dumps([{"a": ["x" * 1001]}])}, 413, "max_value_bytes"),
    "late value": ({"content": parquet(["x"] * 60_000 + ["x" * 1001])}, 413, "max_value_bytes"),
    "terms": ({"content": ",".join(f"t{n}" for n in range(21))}, 413, "max_terms"),
    "terms in JSON": ({"content": json.dumps([{n: 1} for n in range(21)])}, 413, "max_terms"),
    "checks": (with_rules(MANY_CHECKS), 413, "max_checks"),
    "depth": ({"content": '[{"a":[[[[[1]]]]]}]'}, 413, "max_depth"),
    "depth of XML": (
        {"content": f"<md><data>{'<a>' * 6}{'</a>' * 6}</data></md>"},
        413,
        "max_depth",
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_refused(small, name):
    request, status, says = CASES[name]
    before = small.stored()
    reply = small.erp.http.post("/messages", **{"params": {"to": "crm"}, **request})
    assert reply.headers["content-type"] == "application/problem+json"
    assert (reply.status_code, says in reply.json()["detail"]) == (status, True), reply.text
    assert small.stored() == before


def test_what_is_exactly_at_the_limits_is_accepted(small):
    record = {f"t{n}": "x" * 1000 for n in range(19)} | {"deep": [[[["1"]]]]}
    rules = {"rules": [{"term": f"t{n}", "required": True} for n in range(10)]}
    client = small.erp.client
    assert client.result(client.publish([record], to="crm", rules=rules)).report["passed"] == 1


def test_a_message_too_large_to_be_read_raises_its_feeds_alert(small):
    sender, receiver = small.app(), small.app()
    feed = small.feed(sender, receiver)
    for _ in range(2):
        sender.http.post(f"/messages?to={receiver.name}", **CASES["size"][0])
    (alert,) = small.listed("alerts", "--feed", feed)
    assert "larger than a limit allows" in alert["text"]


def test_another_body_has_its_own_limit(small):
    content = streamed(json.dumps({"provider": "crm", "where": "x" * 30_000}).encode())
    reply = small.erp.http.post(
        "/requests", content=content, headers={"content-type": "application/json"}
    )
    assert (reply.status_code, "max_body_bytes" in reply.text) == (413, True)


def test_a_sender_with_too_much_unfinished_is_told_to_wait(small):
    sender = small.app()
    sender.client.request("crm")
    sender.client.request("crm")
    reply = sender.http.post("/messages", params={"to": "crm"}, content="a\n1\n")
    assert (reply.status_code, reply.headers["retry-after"]) == (429, "1")
    with pytest.raises(icsapi.Error, match="max_backlog") as raised:
        icsapi.Client(small.url, sender.token, retry_seconds=0).publish([{}], to="crm", id="mine")
    assert (type(raised.value), raised.value.id) == (icsapi.Error, "mine")


@pytest.mark.slow
def test_a_sender_that_is_too_fast_is_slowed_and_loses_nothing(tmp_path):
    with Server(tmp_path, max_rate=0.5) as server:
        fast, other = server.app(), server.app()
        replies = [
            fast.http.post("/messages", params={"to": other.name}, content="a\n1\n") for _ in "123"
        ]
        assert replies[0].status_code == 202
        assert (replies[-1].status_code, "max_rate" in replies[-1].text) == (429, True)
        assert (
            other.http.post("/messages", params={"to": fast.name}, content="a\n1\n").status_code
            == 202
        )
        assert (
            fast.client.result(fast.client.publish([{"a": "1"}], to=other.name)).report["passed"]
            == 1
        )
