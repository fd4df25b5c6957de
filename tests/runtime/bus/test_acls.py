"""On a broker with SCRAM and ACLs, an application has its own two topics and nothing else."""

import json
from contextlib import closing

import pytest
from confluent_kafka import Consumer, KafkaError, Producer
from confluent_kafka.admin import (
    AclBinding,
    AclBindingFilter,
    AclOperation,
    AclPermissionType,
    AdminClient,
    ResourcePatternType,
    ResourceType,
)

import icsapi
from fcd_runtime.bus.kafka.cluster import Cluster
from fcd_runtime.bus.kafka.inspection import describe_retention
from fcd_runtime.bus.lanes import SERVICE_TOPICS
from tests.support import brokers
from tests.support.programs import wait_until
from tests.support.server import Server
from tests.support.topics import Topics, message_of

INTERNAL = [f"fcd.{name}" for name in (*SERVICE_TOPICS, "dead-letters")]
REFUSED = KafkaError.TOPIC_AUTHORIZATION_FAILED


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    with brokers.launched(tmp_path_factory.mktemp("scram"), ["mesh", "erp", "erp2"]) as broker:
        yield broker


@pytest.fixture(scope="module")
def server(secured, tmp_path_factory):
    """The services sign in as a user that has only what `fcd app acls --services` grants."""
    folder = tmp_path_factory.mktemp("server")

    def signed_in(user):
        options = json.dumps(secured.options_of(user))
        return Server(folder, kafka=secured.address, kafka_prefix="fcd", kafka_options=options)

    admin = signed_in("admin")
    admin.command("app", "acls", "--services", "--principal", "User:mesh", "--set")
    for name in ("erp", "erp2"):
        admin.command("app", "add", name)
        admin.command("app", "acls", name, "--set")
    with signed_in("mesh") as running:
        running.admin = admin
        yield running


def client_of(secured, user, app, **options):
    options = secured.options_of(user) | options
    return icsapi.Client(f"kafka://{secured.address}", app=app, kafka_options=options)


def settings_of(secured, user):
    return {"bootstrap.servers": secured.address, "log_level": 0, **secured.options_of(user)}


def error_of_writing(secured, user, topic):
    errors = []
    producer = Producer(settings_of(secured, user))
    producer.produce(topic, b"x", on_delivery=lambda error, _: errors.append(error))
    producer.flush()
    return errors[0] and errors[0].code()


def test_applications_exchange_records_through_their_own_topics(secured, server):
    with client_of(secured, "erp", "erp") as erp, client_of(secured, "erp2", "erp2") as erp2:
        message_id = erp.publish([{"a": "1"}], to="erp2")
        assert erp2.receive(30).id == message_id
        with pytest.raises(icsapi.Refused, match="no message"):
            erp2.result(message_id)


def test_a_record_is_from_whose_topic_it_is_in_whatever_it_claims(secured, server):
    with closing(Topics(server, "erp", **secured.options_of("erp"))) as topics:
        claim = message_of([{"a": "1"}], id="claim", origin="erp2", destination="erp")
        topics.send(claim, source_application="erp2")
        result = next(
            each
            for each in iter(topics.next, None)
            if (each.type, each.headers.get("fcd-client-id")) == ("FCD.RES", "claim")
        )
    assert [result.headers["fcd-source-application"]] == result.find("m:head/@origin") == ["erp"]


@pytest.mark.parametrize(
    "topic", ["fcd.in.erp2", "fcd.out.erp2", "fcd.out.erp", "fcd.lineage.erp2", *INTERNAL]
)
def test_it_cannot_write_as_another_or_as_a_service(secured, server, topic):
    assert error_of_writing(secured, "erp", topic) == REFUSED


@pytest.mark.parametrize("topic", ["fcd.out.erp2", "fcd.in.erp2", *INTERNAL])
def test_it_cannot_read_anothers_results_or_the_internal_topics(secured, server, topic):
    with closing(Consumer(settings_of(secured, "erp") | {"group.id": "fcd.out.erp:x"})) as consumer:
        consumer.subscribe([topic])
        assert consumer.poll(30).error().code() == REFUSED


@pytest.mark.parametrize("group", ["fcd.out.erp2:x", "fcd.front-door", "fcd.manager"])
def test_it_cannot_join_anothers_group(secured, server, group):
    with closing(Consumer(settings_of(secured, "erp") | {"group.id": group})) as consumer:
        consumer.subscribe(["fcd.out.erp"])
        assert consumer.poll(30).error().code() == KafkaError.GROUP_AUTHORIZATION_FAILED


def test_the_client_is_refused_under_anothers_name_or_a_wrong_password(secured, server):
    clients = {
        "forbidden": client_of(secured, "erp", "erp2"),
        "unauthenticated": client_of(secured, "erp", "erp", **{"sasl.password": "wrong"}),
    }
    for code, client in clients.items():
        with pytest.raises(icsapi.Refused) as raised:
            client.receive(0)
        assert raised.value.code == code


def test_an_outbound_topic_that_the_services_may_not_write_holds_up_no_other(secured, server):
    literal, write, deny = ResourcePatternType.LITERAL, AclOperation.WRITE, AclPermissionType.DENY
    parts = (ResourceType.TOPIC, "fcd.out.erp2", literal, "User:mesh", "*", write, deny)
    admin = AdminClient(settings_of(secured, "admin"))
    (denial,) = admin.create_acls([AclBinding(*parts)]).values()
    denial.result()
    with (
        closing(Topics(server, "erp2", **secured.options_of("erp2"))) as blocked,
        client_of(secured, "erp", "erp") as erp,
    ):
        blocked.send(message_of([{"a": "1"}], id="held", destination="erp2"))
        erp.publish([{"a": "1"}], to="erp2")
        assert erp.result(erp.publish([{"a": "2"}], to="erp"), 30)
        (removal,) = admin.delete_acls([AclBindingFilter(*parts)]).values()
        removal.result()
        own = (
            each for each in iter(blocked.next, None) if each.headers.get("fcd-client-id") == "held"
        )
        assert any(each.type == "FCD.RES" for each in own)


def test_printing_grants_nothing_and_removing_takes_all_away(secured, server):
    admin = server.admin
    admin.command("app", "add", "crm")
    acls = ["app", "acls", "crm", "--principal", "User:erp"]
    printed = [(each["operation"], each["name"]) for each in admin.listed(*acls)]
    assert printed == [
        ("write", "fcd.in.crm"),
        ("read", "fcd.out.crm"),
        ("write", "fcd.lineage.crm"),
        ("read", "fcd.out.crm:"),
    ]
    assert error_of_writing(secured, "erp", "fcd.in.crm") == REFUSED
    for option, expected in (("--set", None), ("--remove", REFUSED)):
        admin.command(*acls, option)
        wait_until(lambda e=expected: error_of_writing(secured, "erp", "fcd.in.crm") == e, option)


def test_the_services_may_ask_how_long_the_topics_keep_records(secured, server):
    cluster = Cluster(secured.address, "fcd", options=secured.options_of("mesh"))
    told = describe_retention(cluster, "erp", "erp2")
    assert ("for up to" in told, "did not tell" in told) == (True, False)
