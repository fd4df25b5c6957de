"""An erased record also leaves what merely names it: columns, requests, paths and ids."""

import gzip
import io
import json

import polars as pl
import pytest

from fcd.errors import ConflictError
from fcd.readers.source import Source
from fcd_app import lineage
from fcd_manager.connectors.drop_folders.service import DropFolders
from fcd_manager.delivery.deliverer import catch_up
from fcd_manager.feeds.tables import Feed, StoredMessage
from fcd_manager.publish import submit
from fcd_manager.requests.requests import NewRequest, open_request
from fcd_manager.retention.mentions import Mentions
from fcd_manager.retention.redaction import forget_acknowledged
from fcd_manager.retention.traces import keys_held
from fcd_manager.submissions.submission import Submission
from fcd_runtime.callers import Caller
from tests.services.manager.retention.searching import MARK, erase, places_of_the_mark
from tests.support.cranked import APP, firewall
from tests.support.server import Server

pytestmark = pytest.mark.slow

RULES = {"key": ["id"], "rules": [{"term": "mail", "format": "email"}]}
HEADER = "id,name,mail,country\n"
PERSON = "zebulon-1,Zebulon Pike,zebulon@example.org,Germany\n"
OTHER = "S100,Ada Byron,ada@example.org,Germany\n"
CRM = Caller("crm", "default")


def settle(wall):
    wall.delivered()
    catch_up(wall.manager.logs, "f")
    forget_acknowledged(wall.manager.database, wall.manager.store)
    lineage.catch_up(wall.manager)


def places_after_erasure(wall, key="zebulon-1"):
    done = erase(wall, key)
    assert done.status == 0, done.stderr
    settle(wall)
    assert wall.fcd("audit", "verify").status == 0
    return places_of_the_mark(wall)


def test_a_file_without_a_header(wall_on_each_database, database_url, request):
    wall = wall_on_each_database
    wall.add_feed(None)
    wall.publish(OTHER + PERSON)
    headless = wall.publish(PERSON + OTHER + "S200,=cmd|x!A1,b@example.org,Peru\n")
    rules = wall.fcd.write("rules.json", json.dumps(RULES))
    assert wall.fcd("--stop-feed", "f", "feed", "set", "f", "--rules", rules).status == 0
    wall.publish(HEADER + PERSON + OTHER)
    settle(wall)
    assert {"sheets", "lineage_events", "lineage_nodes"} < places_of_the_mark(wall)
    assert places_after_erasure(wall) == set()
    if not database_url.startswith("sqlite"):
        server = request.getfixturevalue("postgresql" if "postg" in database_url else "mariadb")
        assert [f for f in server.files_of(database_url) if MARK in f.read_bytes().lower()] == []
    left = wall.client("app").result(headless.id)
    assert [*left.passed["erased column 2"], *left.quarantined["erased column 2"]] == [
        "Ada Byron",
        "=cmd|x!A1",
    ]
    assert wall.publish(HEADER + OTHER).passed[0]["name"] == "Ada Byron"


@pytest.mark.parametrize("rules", [{"optional": ["mail"], "rules": RULES["rules"]}, None])
def test_a_header_in_a_feed_without_a_key(wall, clock, rules):
    wall.add_feed(rules, "--keep-payloads", "1d")
    wall.publish(PERSON + OTHER)
    clock.advance(days=2)
    wall.fcd("expire")
    wall.publish(PERSON + OTHER)
    wall.publish(HEADER + OTHER + PERSON)
    settle(wall)
    assert places_after_erasure(wall) == set()
    assert wall.publish(PERSON + OTHER).id  # its layout is stored again
    assert wall.fcd("backup", "b.zip").status == 0


def test_a_true_header_stays(wall):
    wall.add_feed(RULES)
    sent = wall.publish(
        [{"id": "id", "mail": "mail", "country": "country"}, {"id": "S1", "country": "Germany"}]
    )
    assert (erase(wall, "name").status, erase(wall, "id").json["messages"]) == (2, 1)
    assert wall.client("app").result(sent.id).passed["country"][0] == "Germany"


def test_the_other_records_of_such_a_file_can_still_be_erased(wall):
    wall.add_feed(None)
    sent = wall.publish(OTHER + PERSON.replace("Germany", "=cmd|x!A1"))
    wall.publish(PERSON.replace("Germany", "=cmd|x!A1") + OTHER)
    assert erase(wall, "S100").json["messages"] == 2
    assert places_after_erasure(wall, f"{sent.id}:1") == set()


def test_cases_and_fixes_under_such_a_header(wall):
    wall.add_feed(None)
    sent = wall.publish(PERSON + "S200,=cmd|x!A1,b@example.org,Peru\nS300,=cmd|x!A2,,Peru\n")
    assert wall.case("fix", f"{sent.id}:1", "--set", "Zebulon Pike=Bob").json["released"] == 1
    settle(wall)
    assert places_after_erasure(wall) == set()
    (case,) = wall.cases()
    assert wall.case("fix", case.key, "--set", "erased column 2=Cy").json["released"] == 1
    assert [row["erased column 2"] for row in wall.released()] == ["Cy"]


def test_the_queue_of_unknown_terms(wall):
    wall.fcd("dictionary", "import", wall.fcd.write("d.csv", "vocabulary,term\nerp,id\nerp,mail\n"))
    assert wall.fcd("app", "set", "app", "--vocabulary", "erp").status == 0
    wall.add_feed(None)
    wall.publish(PERSON + OTHER)
    assert wall.fcd("dictionary", "dismiss", "erp", "Zebulon Pike").status == 0
    assert {"unknown_terms", "audit_entries"} < places_of_the_mark(wall)
    assert places_after_erasure(wall) == set()


def test_a_requests_rules_and_condition(wall):
    wall.add_feed(RULES)
    rules = {
        "name": "about zebulon-1",
        "derive": {"is_him": "name = 'Zebulon Pike'"},
        "lists": {"known": ["zebulon-1", "S100"]},
        "rules": [
            {"term": "id", "source": "known"},
            {"term": "id", "id": "is-zebulon-1", "check": "id = 'zebulon-1'"},
            {"term": "name", "values": ["Zebulon Pike", "Bob"], "message": "not Zebulon Pike"},
            {"term": "mail", "pattern": r"zebulon@example\.org", "when": "id <> 'ZEBULON-1'"},
        ],
    }
    where = "country = 'Germany' AND (id IN ('zebulon-1', 'S100') OR name LIKE 'Zebulon Pike%')"
    new = NewRequest(provider="app", id="for zebulon-1", feed="f", where=where, rules=rules)
    answered = open_request(wall.manager.intake, CRM, new)
    waiting = open_request(wall.manager.intake, CRM, new.model_copy(update={"id": None}))
    wall.publish(HEADER + PERSON + OTHER)
    wall.publish(HEADER + PERSON + OTHER, request_id=answered.id)
    wall.publish(HEADER + PERSON + OTHER, rules=Source("own.json", json.dumps(rules).encode()))
    settle(wall)
    assert places_after_erasure(wall) == set()
    assert open_request(wall.manager.intake, CRM, new) == answered
    # Others are in Germany too, so the open request still finds them.
    answer = wall.publish(HEADER + OTHER, request_id=waiting.id)
    assert [row["id"] for row in answer.quarantined] == ["S100"]
    assert wall.fcd("backup", "b.zip").status == 0


def test_the_path_of_its_file(wall):
    wall.add_feed(RULES)
    wall.publish(HEADER + PERSON, location="/in/zebulon-1/zebulon_pike.csv")
    wall.publish(HEADER + OTHER, location="/in/Germany/after-zebulon-1.csv")
    settle(wall)
    assert places_after_erasure(wall) == set()
    assert "/in/Germany/after-***.csv" in wall.fcd("lineage", "export").stdout


@pytest.mark.parametrize("has_expired", [False, True])
def test_a_retry_under_an_id_that_names_it_stores_nothing(wall, clock, has_expired):
    wall.add_feed(RULES, "--keep-payloads", "1d")
    first = wall.accept(HEADER + PERSON, id="zebulon-1/v1")
    source = Source("in.csv", (HEADER + PERSON).encode())
    by_default = Submission(source, to="crm", feed="f", default_id="zebulon-1/v2")
    second = submit.submit(wall.manager.intake, APP, by_default)
    settle(wall)
    clock.advance(days=2 * has_expired)
    wall.fcd("expire")
    assert places_after_erasure(wall) == set()
    retries = (
        wall.accept(HEADER + PERSON, id="zebulon-1/v1"),
        submit.submit(wall.manager.intake, APP, by_default),
    )
    assert [(r.id, r.client_id) for r in retries] == [(r.id, r.client_id) for r in (first, second)]
    with pytest.raises(ConflictError):
        wall.accept(HEADER + OTHER, id="zebulon-1/v1")
    assert (wall.delivered(), places_of_the_mark(wall)) == ([], set())


@pytest.mark.parametrize(
    ("sql", "masked"),
    [
        ("id = 1005 OR id IN (10050, 1005)", "id = -1 OR id IN (10050, -1)"),
        (
            "born = '1970-02-03' AND born >= '1970-02-03'",
            "born = '0001-01-01' AND born >= '1970-02-03'",
        ),
        ("born <> '1970-02-03'", "born <> '0001-01-01'"),
        ("\"O'Hara\" = 'o''hara'", "\"O'Hara\" = '***'"),
    ],
)
def test_a_masked_condition_can_still_run(sql, masked):
    mentions = Mentions("1005", ["1970-02-03", "O'Hara"])
    assert mentions.in_rules({"where": sql}) == {"where": masked}


def test_a_file_is_searched_for_a_record_of_any_size():
    mentions = Mentions("1005", ["O'Hara & Co.", *(f"Straße {n} é" * (n % 40) for n in range(999))])
    assert not mentions.are_among([pl.Series(["1005", "O'Hara & Co.x"])])
    assert Mentions("1005", ["O'Hara & Co."]).are_among([pl.Series(["1005,o'hara & co.\n"])])
    assert not Mentions("7", []).are_among([pl.Series(["7"])])


def test_beside_a_running_server(tmp_path):
    with Server(tmp_path) as server:
        erp, crm = server.app(), server.app()
        feed = server.feed(erp, crm, {"optional": ["mail"], "rules": RULES["rules"]})

        def send(text, client_id):
            query = {"to": crm.name, "name": "in.csv", "id": client_id}
            answer = erp.http.post("/messages", params=query, content=text)
            assert answer.is_success, answer.text
            return answer.json()["id"]

        first = send(PERSON + OTHER, "zebulon-1")
        crm.client.receive(30).ack()
        assert server.listed("erase", "zebulon-1", "--feed", feed, "--yes")["messages"] == 1
        files = [path for path in server.home.rglob("*") if path.is_file()]
        assert [path for path in files if MARK in path.read_bytes().lower()] == []
        assert send(PERSON + OTHER, "zebulon-1") == first
        assert erp.client.result(first).passed["erased column 2"][0] == "Ada Byron"
        # The server remembers the layout that the command has removed.
        send(PERSON + OTHER, "another")
        assert crm.client.receive(30).passed["Zebulon Pike"][0] == "Ada Byron"
        server.command("backup", tmp_path / "b.zip")


def test_a_word_of_a_value_that_no_other_record_has(wall):
    wall.add_feed(RULES)
    where = "name LIKE '%Zebulon%' OR name LIKE '% Pike'"
    request = open_request(
        wall.manager.intake, CRM, NewRequest(provider="app", feed="f", where=where)
    )
    other = OTHER.replace("Byron", "Pike")
    wall.publish(HEADER + "S1,Zebulon Pike,,Peru\n" + other, location="/in/zebulon.csv")
    settle(wall)
    assert places_after_erasure(wall, "S1") == set()
    answer = wall.publish(HEADER + other + OTHER.replace("S100", "S2"), request_id=request.id)
    assert [row["id"] for row in answer.passed] == ["S100"]


def test_a_columns_name_is_not_taken_for_a_record_in_a_feed_without_rules(wall):
    wall.add_feed(None)
    sent = wall.publish(HEADER.replace("mail", "mail 2") + OTHER)
    wall.publish("Zebulon,Pike,Peru\nAda,Byron,Germany\n")
    settle(wall)
    with wall.manager.database.read() as session:  # a restored installation must find it too
        feed = session.get_one(Feed, "f")
        assert "Zebulon + Pike" in set(keys_held(wall.manager.store, session, feed, feed))
    refused = erase(wall, "country")
    assert (refused.status, "name of a column" in refused.stderr) == (2, True)
    assert places_after_erasure(wall, "Zebulon + Pike") == set()
    assert wall.client("app").result(sent.id).passed["country"][0] == "Germany"


def test_the_files_that_a_drop_folder_has_handed_back(fcd, monkeypatch, clock):
    monkeypatch.setenv("FCD_DROP_SECONDS", "0")
    drop, person = fcd.folder / "drop", PERSON.replace("zebulon-1", "1005")
    other = OTHER.replace("Germany", "1005")

    def send(files):
        for name, content in files.items():
            (drop / name).write_bytes(content)
        DropFolders(wall.manager.intake, wall.manager.drop_seconds).look()
        wall.delivered()

    parquet = io.BytesIO()
    pl.read_csv((HEADER + person).encode()).write_parquet(parquet)
    with firewall(fcd, monkeypatch) as wall:
        wall.add_feed(RULES, "--drop-folder", "drop", "--keep-payloads", "1d")
        packed = gzip.compress((HEADER + person).encode("utf-16"))
        send(
            {
                "a.parquet": parquet.getvalue(),
                "b.csv.gz": packed,
                "c.csv": (HEADER + OTHER).encode(),
            }
        )
        send(
            {
                "cut.csv": f'{HEADER}"{person}'.encode(),
                "other-cut.csv": f'{HEADER}"{OTHER}'.encode(),
            }
        )
        clock.advance(days=2)
        assert wall.fcd("expire", "--json").json[0]["payloads"] == 3
        send({"d.csv": (HEADER + person).encode(), "e.csv": (HEADER + other).encode()})
        send({"unanswered.csv": (HEADER + person).encode()})
        outside = fcd.write("outside/a.csv", person)
        (drop / "done/link").symlink_to(fcd.folder / "outside")
        done = erase(wall, "1005").json
        assert done["dropped_files"] >= 4
        (refused,) = drop.glob("refused/*/cut.csv")
        named = [each for each in done["remains"] if "refused/" in each]
        assert named == [f"the drop folder's refused/{refused.parent.name}, which holds it"]
        send({})
    left = {file.name for file in drop.glob("*/[0-9]*/*") if ".csv." not in file.name}
    kept = {name for name in left if ".parquet." not in name}
    assert kept == {"c.csv", "e.csv", "cut.csv", "other-cut.csv"}
    assert not list(drop.glob("*/*/b.csv.gz"))
    assert (fcd.folder / outside).exists()


def test_retention_reaches_a_record_that_stood_for_a_header(wall, clock):
    wall.fcd("dictionary", "import", wall.fcd.write("d.csv", "vocabulary,term\nerp,id\nerp,mail\n"))
    assert wall.fcd("app", "set", "app", "--vocabulary", "erp").status == 0
    wall.add_feed(None, "--snapshot", "--keep-payloads", "1d", "--keep-history", "2d")
    wall.publish(PERSON + OTHER)
    assert wall.fcd("dictionary", "dismiss", "erp", "Zebulon Pike").status == 0
    true = wall.publish(HEADER + OTHER)
    settle(wall)
    clock.advance(days=3)
    assert wall.fcd("expire").status == wall.fcd("audit", "verify").status == 0
    assert places_of_the_mark(wall) <= {"fcd.db", "fcd.db-wal"}  # only erasure clears free pages
    with wall.manager.database.read() as session:
        assert '"country"' in session.get_one(StoredMessage, true.id).envelope


@pytest.mark.parametrize("is_in_request", [False, True])
def test_a_key_that_is_only_named(wall, is_in_request):
    wall.add_feed(RULES)
    if is_in_request:
        new = NewRequest(provider="app", feed="f", where="id = 'zebulon-1'")
        open_request(wall.manager.intake, CRM, new)
    else:
        wall.publish(HEADER + OTHER, id="after zebulon-1", location="/in/zebulon-1.csv")
        settle(wall)
    assert erase(wall, "zebulon-2").status == 2
    assert places_after_erasure(wall) == set()
