"""Plain messages in, and receipts and results out, with any Kafka client."""

import gzip
import io
import json
import subprocess
from contextlib import ExitStack, closing

import jsonschema
import pytest
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource

import icsapi
from fcd_runtime.bus.kafka.cluster import Cluster
from tests.support.dictionaries import SUPPLIERS
from tests.support.programs import program, wait_until
from tests.support.server import Server, unique
from tests.support.topics import Received, Topics, message_of

RULES = {"vocabulary": "crm", "rules": [{"term": "country", "source": "iso3166-1"}]}
RECORDS = [{"Firma": "Reiher & Söhne", "Land": "Deutschland"}, {"Firma": "Ibis", "Land": "X"}]
VALUES = "m:data/m:property-value/*/@value-ref"


def settings_for(broker, **more):
    return {"kafka": broker.address, "kafka_prefix": unique("door"), "kafka_partitions": 1, **more}


@pytest.fixture(scope="module")
def server(broker, tmp_path_factory):
    with Server(tmp_path_factory.mktemp("door"), **settings_for(broker)) as running:
        running.command("dictionary", "import", running.write(".csv", SUPPLIERS))
        yield running


@pytest.fixture(autouse=True)
def _own_clients(server):
    with server.closing_new_clients():
        yield


@pytest.fixture
def ends(server):
    """Two applications on a feed, each with its `topics`."""
    erp, crm = (server.app("--vocabulary", name) for name in ("erp", "crm"))
    server.feed(erp, crm, RULES)
    with ExitStack() as opened:
        for app in (erp, crm):
            app.topics = opened.enter_context(closing(Topics(server, app.name)))
        yield erp, crm


def dead_letters_of(server, app):
    return [each for each in server.listed("dead-letters", "list") if app.name in each["topic"]]


def test_kcat_publishes_a_file_and_reads_its_result(server, ends):
    erp, crm = ends
    kcat = [program("kcat"), "-b", server.settings["FCD_KAFKA"]]
    path = server.write(".xml", message_of(RECORDS, destination=crm.name).decode())
    subprocess.run([*kcat, "-P", "-t", erp.topics.inbound, path], check=True, timeout=60)
    reading = [*kcat, "-C", "-t", crm.topics.outbound, "-c", "1", "-q"]
    result = Received({}, subprocess.check_output(reading, timeout=60))
    assert result.find(VALUES) == ["Reiher & Söhne", "DE", "Ibis", "X"]
    assert result.find("m:data/@verdict") == ["passed", "quarantined"]


def test_the_sender_gets_a_receipt_and_each_side_its_result_as_documented(server, ends):
    erp, crm = ends
    erp.topics.send(message_of(RECORDS, id="own-1", origin="another", destination=crm.name))
    (receipt, own), theirs = erp.topics.take(2), crm.topics.next()
    (message_id,) = receipt.find("m:receipt/@message-id")
    assert receipt.find("m:head/@correlation-id") == ["own-1"]
    assert theirs.headers == {
        "fcd-type": "FCD.RES",
        "fcd-message-id": message_id,
        "fcd-source-application": erp.name,
        "fcd-transformed-by": '["fcd110", "measure140", "measure130", "fcd110", "fcd120"]',
        "fcd-copy": "receiver",
        "fcd-feed": theirs.find("m:head/@feed")[0],
        "fcd-sequence": "1",
    }
    assert own.headers == theirs.headers | {"fcd-copy": "sender", "fcd-client-id": "own-1"}
    assert own.find(VALUES)[1] == "Deutschland"
    documented = json.loads(server.command("asyncapi"))["channels"]["outbound"]["messages"]
    for name, record in (("receipt", receipt), ("result", own), ("result", theirs)):
        closed = documented[name]["headers"] | {"additionalProperties": False}
        jsonschema.validate(record.headers, closed)


@pytest.mark.parametrize("size", [1, 3, 150])
def test_results_that_are_written_together_equal_their_files(ends, size):
    erp, crm = ends
    event = '<provenance-event event-type="create" date="2020-01-01T00:00:00Z"/>'
    earlier = f"<provenance>{event}</provenance>"
    messages = [
        message_of([RECORDS[n % 2]] * size, more=earlier * (n % 5 == 0), destination=crm.name)
        for n in range(12)
    ]
    erp.topics.send(*messages)
    copies = [(crm, "inbox", each) for each in crm.topics.take(12)]
    copies += [(erp, "messages", each) for each in erp.topics.take(24) if each.type == "FCD.RES"]
    assert len({each.headers["fcd-message-id"] for _, _, each in copies}) == len(copies) / 2 == 12
    for app, box, each in copies:
        path = f"/{box}/{each.headers['fcd-message-id']}/files/result.xml"
        assert each.value == app.http.get(path).content


def test_a_result_that_is_passed_on_names_its_earlier_senders(server, ends):
    erp, crm = ends
    erp.topics.send(message_of(RECORDS, destination=crm.name))
    crm.topics.send(crm.topics.next().value, to=crm.name)
    again = next(each for each in crm.topics.take(2) if each.type == "FCD.RES")
    assert json.loads(again.headers["fcd-transformed-by"])[:2] == [erp.name, "fcd110"]


def test_headers_address_any_file_and_an_id_is_accepted_once(ends):
    erp, crm = ends
    file = gzip.compress(b"Firma;Land\nIbis;Frankreich\n")
    erp.topics.send(file, file, b"Firma\nother\n", to=crm.name, client_id="once")
    replies = [each for each in erp.topics.take(4) if each.type != "FCD.RES"]
    assert replies[0].value == replies[1].value
    assert replies[2].headers["fcd-error"] == "conflict"
    assert crm.topics.next().find(VALUES) == ["Ibis", "FR"]
    assert crm.topics.next(1) is None


def test_a_file_is_read_as_its_feed_and_its_call_say(server):
    erp, crm = server.app(), server.app()
    server.feed(erp, crm, None, "--encoding", "windows-1250")
    path = server.write(".csv", "")
    path.write_bytes("id::city\n1::'Łódź::West'\n".encode("cp1250"))
    erp.client.publish(path, crm.name, delimiter="::", quote="'")
    with closing(Topics(server, erp.name)) as topics:
        topics.send("id,city\n1,Łódź::West\n".encode("cp1250"), to=crm.name)
    for _ in range(2):
        (result := crm.client.receive(60)).ack()
        assert result.passed["city"].to_list() == ["Łódź::West"]


def test_requests_are_answered_and_declined_in_plain_messages(ends):
    erp, crm = ends
    query = "<query><term>country</term></query>"
    crm.topics.send(*[message_of([], "FCD.REQ1_2", query, destination=erp.name)] * 2)
    first, second = erp.topics.take(2)
    assert (first.type, first.find("m:query/m:term/text()")) == ("FCD.REQ2_2", ["Land"])
    ids = [each.headers["fcd-request-id"] for each in (first, second)]
    erp.topics.send(
        message_of(RECORDS, correlation_id=ids[0]),
        message_of([], "FCD.ERROR", '<error code="no">closed</error>', correlation_id=ids[1]),
    )
    news = {each.headers.get("fcd-request-id"): each for each in crm.topics.take(4)}
    assert news[ids[0]].find("m:verdict/@passed") == ["1"]
    assert news[ids[0]].find(VALUES) == ["DE", "X"]
    assert "fcd-client-id" in news[ids[1]].headers
    assert "closed" in news[ids[1]].find("m:error/text()")[0]


def test_poison_gets_an_error_and_a_dead_letter_and_blocks_nothing(server, ends):
    erp, crm = ends
    poison = {
        None: "empty",
        b"\xff\0 garbage": "is not text",
        b"\x1f\x8b cut off": "gzip",
        b'<!DOCTYPE md [<!ENTITY a "b">]><md/>': "entity declarations",
        message_of(RECORDS, "FCD.NONSENSE", id="p-1"): "breaks its schema",
        message_of(RECORDS, id="p-2"): "no destination",
    }
    erp.topics.send(*poison, message_of(RECORDS, destination=crm.name))
    *errors, receipt = erp.topics.take(len(poison) + 1)
    assert (receipt.type, crm.topics.next().type) == ("FCD.RECEIPT", "FCD.RES")
    letters = dead_letters_of(server, erp)
    for says, error, letter in zip(poison.values(), errors, letters, strict=True):
        assert says in letter["reason"] in error.find("m:error/text()")[0]
    assert [each.find("m:head/@correlation-id") for each in errors[-2:]] == [["p-1"], ["p-2"]]
    (feed,) = (each["name"] for each in server.listed("feed", "list") if each["source"] == erp.name)
    alerts = [each["text"] for each in server.listed("alerts", "--feed", feed)]
    assert sum("its records cannot be read" in text for text in alerts) == 1


@pytest.mark.parametrize(
    ("call", "value"), [("nonsense", b""), ("ack", b"{"), ("next", b'{"a":1}')]
)
def test_a_faulty_call_is_refused_and_blocks_nothing(ends, call, value):
    erp, _ = ends
    erp.topics.send(value, call=call)
    assert erp.client.receive(0) is None


def test_a_dead_letter_is_replayed_with_its_headers(server, ends):
    erp, _ = ends
    server.command("dead-letters", "clear")
    erp.topics.send(b"Firma\nIbis\n", to=(late := unique("late")))
    assert erp.topics.next().headers["fcd-error"] == "not-found"
    erp.topics.send(b"junk", client_id="stays")
    wait_until(lambda: len(dead_letters_of(server, erp)) == 2, "the dead letters")
    receiver, (first, stays) = server.app(name=late), dead_letters_of(server, erp)
    server.command("dead-letters", "replay", "--app", erp.name, "--id", first["id"])
    assert dead_letters_of(server, erp) == [stays]
    assert receiver.client.receive(30).passed["Firma"].to_list() == ["Ibis"]


def test_a_result_that_the_topic_does_not_take_comes_by_reference(server, ends):
    erp, crm = ends
    erp.client.publish([RECORDS[0]] * 100_000, to=crm.name)
    too_large_for_any = crm.topics.next()

    entry = ConfigEntry("max.message.bytes", "5000", incremental_operation=AlterConfigOpType.SET)
    limit = ConfigResource("topic", crm.topics.outbound, incremental_configs=[entry])
    admin = Cluster(server.settings["FCD_KAFKA"]).admin()
    admin.incremental_alter_configs([limit])[limit].result()
    erp.client.publish([{"Firma": unique("firm"), "Land": None} for _ in range(2000)], to=crm.name)
    for result, count in ((too_large_for_any, 100_000), (crm.topics.next(), 2000)):
        assert (result.find("m:data"), result.find("m:verdict/@records")) == ([], [str(count)])
        (path,) = result.find("m:head/@records-at")
        assert crm.http.get(path.removeprefix("/v1")).text.count("<data ") == count
    with pytest.raises(icsapi.Refused, match="without its records"):
        crm.client.publish(server.write(".xml", too_large_for_any.value.decode()), to=erp.name)


def test_a_result_that_xml_cannot_carry_is_announced_as_an_error(ends):
    erp, crm = ends
    for name in ("a\1", "a"):
        erp.http.post(
            "/messages", params={"to": crm.name}, json=[{name: "b", "Land": None}]
        ).raise_for_status()
    assert sorted(each.type for each in crm.topics.take(2)) == ["FCD.ERROR", "FCD.RES"]
    result = crm.client.receive(10)
    with pytest.raises(icsapi.Refused, match="XML cannot carry"):
        result.download("result.xml", io.BytesIO())
    assert (result.passed.columns[0], erp.topics.next().type) == ("a\1", "FCD.ERROR")


def test_long_lists_travel_in_pieces_and_are_left_out_of_results(ends):
    erp, crm = ends
    lists = {"long": [f"a rather long name, number {n}" for n in range(50_000)], "short": ["Ibis"]}
    rules = {"lists": lists, "rules": [{"id": n, "term": "Firma", "source": n} for n in lists]}
    erp.client.publish(RECORDS[1:], to=crm.name, rules=rules)
    assert crm.topics.next().find("//m:list/@name") == ["short"]


def test_a_timeout_is_unknown_and_sending_again_is_harmless(server, ends):
    erp, crm = ends
    server.command("app", "set", erp.name, "--no-kafka")
    with icsapi.Client(server.kafka_url, app=erp.name, retry_seconds=2) as hasty:

        def unanswered():
            try:
                hasty.receive(0)
            except icsapi.Error:
                return True

        wait_until(unanswered, "the door to close")
        with pytest.raises(icsapi.Error, match="may yet take effect") as raised:
            hasty.publish(RECORDS, to=crm.name)
    assert not isinstance(raised.value, icsapi.Refused)
    server.command("app", "set", erp.name, "--kafka")
    message_id = erp.client.publish(RECORDS, to=crm.name, id=raised.value.id)
    assert (crm.client.receive(10).id, crm.client.receive(1)) == (message_id, None)


def test_a_plain_client_acknowledges_with_a_call(ends):
    erp, crm = ends
    erp.topics.send(message_of(RECORDS, destination=crm.name))
    crm.topics.send(
        json.dumps({"item_id": crm.topics.next().headers["fcd-message-id"]}), call="ack"
    )
    assert crm.client.receive(0) is None


def test_deleted_topics_come_back(broker, tmp_path):
    settings = settings_for(broker)
    with Server(tmp_path, **settings) as server:
        app = server.app()
        app.client.receive(0)
        admin, prefix = Cluster(broker.address).admin(), settings["kafka_prefix"]
        topics = [f"{prefix}.{name}" for name in ("measure140", "dead-letters", f"out.{app.name}")]
        for deletion in admin.delete_topics(topics).values():
            deletion.result()
        with closing(Topics(server, app.name)) as own:
            own.send(b"junk", message_of(RECORDS, destination=app.name))
            assert any(each.type == "FCD.RES" for each in iter(own.next, None))


def test_the_client_names_what_is_wrong_with_its_address(server):
    with pytest.raises(icsapi.Refused, match="needs app="):
        icsapi.Client(server.kafka_url)
    with pytest.raises(icsapi.Error, match="is the application registered"):
        icsapi.Client(server.kafka_url, app="nobody", retry_seconds=1).receive(0)


def test_a_sender_that_is_ahead_waits_and_holds_up_no_other(broker, tmp_path):
    settings = settings_for(broker, max_backlog=2)
    with Server(tmp_path, ["serve", "--only", "manager"], **settings) as manager:
        eager, other = manager.app(), manager.app()
        with closing(Topics(manager, eager.name)) as topics:
            message = message_of(RECORDS, destination=other.name)
            topics.send(message, message)
            assert [each.type for each in topics.take(2)] == ["FCD.RECEIPT"] * 2
            topics.send(message)
            assert topics.next(2) is None  # no service runs, so nothing finishes
            for _ in range(2):
                other.client.request(eager.name)
            assert other.client.receive(0) is None  # at its limit, it may still make calls
            with Server(tmp_path, **settings):
                for _ in range(3):
                    other.client.receive(60).ack()
    assert "dead letter" not in manager.log


def test_the_mesh_and_the_client_run_under_the_consumer_protocol(broker, tmp_path):
    options = {"group.protocol": "consumer"}
    settings = settings_for(broker, kafka_options=json.dumps(options))
    with Server(tmp_path, **settings) as server:
        erp, crm = server.app(), server.app()
        address = f"kafka://{broker.address}/{settings['kafka_prefix']}"
        with icsapi.Client(address, app=erp.name, kafka_options=options) as client:
            sent = client.publish([{"a": "1"}], to=crm.name)
        assert crm.client.receive(60).id == sent
