"""A running server on Kafka: events come in by topic, and go out to a backend and a webhook."""

import json
import os

from confluent_kafka import Producer

from tests.services.fcd120.exchanges.backends import Backend, ends
from tests.services.fcd120.exchanges.suppliers import run_event
from tests.support.programs import wait_until
from tests.support.server import Server, unique


def test_topics_in_and_transports_out(broker, tmp_path):
    prefix, brokers = unique("t"), {"bootstrap.servers": broker.address}
    with Backend() as backend, Backend() as chat:
        transports = {
            "web": {"type": "http", "url": backend.url},
            "topic": {"type": "kafka", "topic": f"{prefix}.lineage.echo", "config": brokers},
        }
        os.environ["OPENLINEAGE__TRANSPORT"] = json.dumps(
            {"type": "composite", "transports": transports}
        )
        settings = {"kafka": broker.address, "kafka_prefix": prefix, "kafka_partitions": 1}
        with Server(tmp_path, **settings, lineage_forward=True) as server:
            etl = server.app("--steward", "--organization", "acme", name="etl")
            echo = server.app("--steward", "--organization", "far", name="echo")
            server.command("webhook", "set", "chat", chat.url, "--organization", "acme")
            producer, topic = Producer({**brokers, "log_level": 0}), f"{prefix}.lineage.etl"
            wait_until(lambda: topic in producer.list_topics().topics, "the topic")
            failure = run_event("load", "FAIL")
            for value in ("{not", json.dumps([failure, {"job": {}}])):
                producer.produce(topic, value)
            producer.flush()
            message = etl.http.post("/messages?to=etl", json=[{"a": "1"}]).json()["id"]

            wait_until(lambda: chat.events and len(ends(backend.events)) >= 2, "the posts")
            assert failure in backend.events
            assert (chat.events[0]["type"], chat.events[0]["data"]["job"]) == (
                "alert.job-failed",
                "load",
            )
            impact = etl.http.get("/lineage/impact", params={"message": message}).json()
            assert [each["application"] for each in impact["receipts"]] == ["etl"]
            # What went out by Kafka has come back in by the topic of another organization.
            wait_until(lambda: echo.http.get("/alerts").json()["items"], "the echo")
            reasons = [
                each["reason"] for each in server.listed("dead-letters", "list", "--app", "etl")
            ]
            assert reasons[0].startswith("the record is no JSON")
            assert reasons[1:] == ["event 2: eventTime is missing"]
