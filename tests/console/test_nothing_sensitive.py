"""No route, page or command shows a sensitive value to someone who has not asked for it."""

import base64
import contextlib
import io
import os
import re
from unittest import mock

import httpx
import pytest

from fcd_app.cli import run
from tests.release.listings import commands_by_name
from tests.support.console import Console
from tests.support.quarantine import IBAN, WRONG_IBAN
from tests.support.server import Server

RULES = {
    "key": ["id"],
    "sensitive": ["id", "iban"],
    "derive": {"bank": "SUBSTRING(iban, 1, 14)"},
    "rules": [
        {"term": "country", "source": "iso3166-1"},
        {"term": "iban", "format": "iban"},
        {"term": "iban", "determined_by": ["city"], "severity": "warn"},
        {"term": "name", "unique": True},
    ],
}
FILE = f"""\
id,name,city,country,iban
SECRET1,Ibis,Ulm,XX,{IBAN}
SECRET2,Heron,Ulm,DE,{WRONG_IBAN}
SECRET3,Heron,Ulm,DE,{IBAN}
SECRET4,Lacks a cell,DE,{WRONG_IBAN}
SECRET5,One,too many,Ulm,DE,{IBAN}
SECRET6,Moved in a sheet,DE,{IBAN},
SECRET7,Stork,Bonn,YY,{IBAN}
SECRET8,Crane,Kiel,DE,{IBAN}
"""


def assert_masked(text, where):
    decoded = b" ".join(
        base64.urlsafe_b64decode(t + "==") for t in re.findall(r"WyJ[\w-]{8}(?:[\w-]{4})*", text)
    )
    for secret in ("SECRET", IBAN[:12]):
        assert secret not in text + decoded.decode(errors="ignore"), where


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("secrets")) as server, contextlib.ExitStack() as opened:
        site = Console(server, opened)
        erp, crm = site.app(), site.app()
        site.feed = server.feed(erp, crm, RULES)
        site.message = erp.client.publish(server.write(".csv", FILE), to=crm.name)
        crm.client.receive(30).ack()
        on_feed = ("--feed", site.feed, "--reason", "asked")
        server.command("case", "fix", "SECRET1", "--set", "country=DE", *on_feed)
        server.command("case", "fix", "SECRET2", "--set", f"iban={IBAN}0", *on_feed, status=1)
        server.command("case", "waive", "SECRET7", "--until", "1d", *on_feed)
        site.viewer = server.person("viewer", *site.own)
        site.handles = [
            server.listed("explain", f"SECRET{n}", "--feed", site.feed)["handle"]
            for n in range(1, 9)
        ]
        yield site


@pytest.mark.slow
def test_every_route_that_a_viewer_may_read(site):
    paths = httpx.get(f"{site.server.url}/openapi.json").json()["paths"]
    answered = set()
    for path, operation in ((path, own["get"]) for path, own in paths.items() if "get" in own):
        taken = {each["name"] for each in operation.get("parameters", ())}
        names = {"name": site.feed, "feed": site.feed, "message_id": site.message}
        url = re.sub(r"\{(\w+)\}", lambda found: names.get(found[1], "x"), path)  # noqa: B023
        more = [{}, {"limit": 1}, {"state": "closed"}, {"reveal": True}, {"text": "e"}]
        for query in (
            own | key for own in more for key in ({}, *({"key": h} for h in site.handles))
        ):
            if taken >= set(query):
                reply = site.viewer.http.get(site.server.url + url, params=query)
                assert_masked(reply.text, (path, query))
                answered |= {path.rpartition("/")[2]} if reply.is_success else set()
    assert answered >= {
        "cases",
        "case",
        "explanation",
        "provenance",
        "search",
        "audit",
        "decisions",
    }
    search = f"/feeds/{site.feed}/search"
    for text in ("SECRET", IBAN[:6]):
        assert site.viewer.http.get(search, params={"text": text}).json()["records"] == []


@pytest.mark.slow
@pytest.mark.parametrize("role", ["viewer", "admin"])
def test_every_page_that_links_lead_to(site, role):
    person, seen = site.person(role), set()
    waiting = ["/console", *(f"/console/records?feed={site.feed}&record={h}" for h in site.handles)]
    while waiting:
        if (address := waiting.pop()) in seen or re.search(
            "reveal=|workbook|&at=|/lineage", address
        ):
            continue
        seen.add(address)
        reply = person.get(address)
        assert_masked(reply.response.text, address)
        waiting += [each for each in reply.html.xpath("//a/@href") if each.startswith("/console")]
    assert len([each for each in seen if "case=" in each]) == 5


@pytest.mark.slow
def test_every_command_that_reads_a_feed(site):
    stricter = site.server.write(".yaml", {"rules": [{"term": "name", "max_length": 1}]})
    given = {"feed": ["--feed", site.feed], "acting_as": ["--as", site.viewer.name]}
    ran = set()
    for name, command in commands_by_name().items():
        takes = {each.name: each for each in command.params}
        if "as_json" not in takes or not ("feed" in takes or name == "audit list"):
            continue
        options = [word for each in given if each in takes for word in given[each]]
        options += ["--rules", str(stricter)] if name == "trial" else []
        firsts = (
            [[h] for h in site.handles] if "key" in takes else [["e"] if "text" in takes else []]
        )
        for arguments in (
            [*name.split(), *f, *options, *j] for f in firsts for j in ([], ["--json"])
        ):
            printed = io.TextIOWrapper(io.BytesIO(), encoding="utf-8", write_through=True)
            with (
                mock.patch.dict(os.environ, site.server.settings),
                contextlib.redirect_stdout(printed),
                contextlib.redirect_stderr(printed),
            ):
                ran |= {name} if run(arguments) < 2 else set()
            assert_masked(printed.buffer.getvalue().decode(), arguments)
    assert ran >= {"case list", "case show", "explain", "find", "trial", "audit list"}


@pytest.mark.slow
def test_the_report_masks_what_has_slipped_and_no_more(site):
    rules = site.server.write(".yaml", RULES | {"sensitive": ["iban"]})
    path = site.server.write(".csv", f"{FILE}SECRET9,No account,Bonn,ZZ,\n")
    files = ("--out", path.with_suffix(""), "--findings")
    report = site.server.listed("check", path, "--rules", rules, *files, status=1)
    (check,) = (each for each in report["checks"] if each["id"] == "country.source")
    assert [each["value"] for each in check["examples"]] == ["XX", "***", "***", "***", "YY"]
    findings = (path.with_suffix("") / "findings.csv").read_text()
    assert (IBAN[:12] in findings, "SECRET9,country,ZZ" in findings) == (False, True)


@pytest.mark.slow
def test_a_steward_may_ask_and_the_audit_log_tells_of_it(site):
    steward = site.server.person("steward", *site.own)
    path, query = f"/feeds/{site.feed}/explanation", {"key": "SECRET2", "reveal": True}
    assert site.viewer.http.get(path, params=query).status_code == 403
    (change,) = steward.http.get(path, params=query).json()["revisions"][1]["changes"]
    assert (change["before"], change["after"]) == (WRONG_IBAN, f"{IBAN}0")
    steward.http.get(f"/feeds/{site.feed}/cases")
    entries = site.server.listed("audit", "list", "--actor", steward.name)
    told = [(each["action"], each["after"]) for each in entries if "revealed" in each["action"]]
    assert told == [("records.revealed", {"records": 5}), ("record.revealed", {"key": "***"})]
