"""What the front door replies to a record, tried without a broker."""

import json
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from fcd_manager.connectors.front_door.inbound import Inbound
from fcd_manager.submissions.handovers import folder_of
from fcd_runtime.bus.kafka.cluster import Cluster
from fcd_runtime.callers import Caller

CLUSTER = Cluster("")


@pytest.fixture
def door(wall):
    wall.add_feed({"key": ["id"]})
    applications = SimpleNamespace(
        callers={name: Caller(name, "default") for name in ("app", "crm")}
    )
    inbound = Inbound(wall.manager.intake, 60, CLUSTER, applications, Mock())
    inbound.topics()
    return inbound


def record(value=b"", sender="app", **headers):
    named = [(f"fcd-{name.replace('_', '-')}", text.encode()) for name, text in headers.items()]
    facts = {"topic": CLUSTER.inbound(sender), "partition": 0, "offset": 0, "timestamp": (1, 1)}
    facts |= {"key": None, "value": value, "headers": named}
    return Mock(**{f"{name}.return_value": fact for name, fact in facts.items()})


def test_a_plain_producer_hands_over_a_file_and_a_receiver_calls_for_the_next_item(wall, door):
    (folder := folder_of(wall.manager.store.blobs, "app")).mkdir(parents=True)
    (folder / "in.csv").write_text("id\nA\nB\n")
    (receipt,) = door.outputs([record(to="crm", reference="in.csv")])
    wall.run()
    (reply,) = door.outputs([record(sender="crm", call="next")])
    item = json.loads(reply.value)
    assert (reply.topic, item["id"]) == (CLUSTER.outbound("crm"), receipt.headers["fcd-message-id"])
    assert item["result"]["report"]["passed"] == 2


@pytest.mark.parametrize(
    ("headers", "words"),
    [
        ({"snapshot": "yes"}, b"fcd-snapshot is 'true' or 'false'"),
        ({"reference": "in.csv"}, b"no file is there"),
    ],
)
def test_a_refused_record_is_answered_and_kept(wall, door, headers, words):
    reply, letter = door.outputs([record(b"id\nA\n", to="crm", **headers)])
    assert (reply.topic, words in reply.value) == (CLUSTER.outbound("app"), True)
    assert (letter.value, wall.delivered()) == (b"id\nA\n", [])


def test_an_upload_names_only_pieces_that_are_there(door):
    for hashes, words in {b"../a": "named by its SHA-256", b"0" * 64: "send them again"}.items():
        (reply,) = door.outputs([record(hashes, call="request", upload="u")])
        assert words in json.loads(reply.value)["detail"]


def test_the_sender_hears_of_a_record_that_cannot_be_handled(door):
    (reply,) = door.replies_to_poison(record(to="crm", client_id="mine"), "it crashes FCD")
    assert (reply.topic, reply.headers["fcd-client-id"]) == (CLUSTER.outbound("app"), "mine")
    assert b"it crashes FCD" in reply.value
