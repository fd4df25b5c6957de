"""The console's dead letters and its view of the services, on a real broker."""

from contextlib import ExitStack, closing

from tests.support.console import MARKUP, Console
from tests.support.programs import wait_until
from tests.support.server import Server, unique
from tests.support.topics import Topics

PAGE = "/dead-letters/kafka"


def test_stewards_retry_and_clear_only_their_own_dead_letters(broker, tmp_path):
    mesh = {"kafka": broker.address, "kafka_prefix": unique("letters"), "kafka_partitions": 1}
    with Server(tmp_path, **mesh) as server, ExitStack() as opened:
        ours = Console(server, opened)
        theirs, late = ours.other_organization(), unique("late")
        own_app = ours.app()
        own, foreign = (
            opened.enter_context(closing(Topics(server, each.name)))
            for each in (own_app, theirs.app())
        )
        steward, stranger = ours.person(), theirs.person()

        def ids_for(person):
            return person.get(PAGE).html.xpath("//tbody/tr/th/text()")

        own.send(b"name\nIbis\n", to=late, client_id="early")
        own.send(b"junk", client_id=MARKUP)
        foreign.send(b"junk", client_id="theirs")
        wait_until(lambda: len(ids_for(steward) + ids_for(stranger)) == 3, "the dead letters")
        assert (ids_for(steward), ids_for(stranger)) == ([MARKUP, "early"], ["theirs"])

        receiver = ours.app()
        feed = server.feed(own_app, receiver)
        own.send(b"a,a\n1,2\n", to=receiver.name, client_id="routed")
        wait_until(lambda: len(ids_for(steward)) == 3, "the third")
        time, route = steward.get(PAGE).texts("//tbody/tr[1]/td")[:2]
        assert (time.endswith("UTC"), route.startswith(feed)) == (True, True)
        api = server.person("steward", *ours.own).http
        routed = api.get("/dead-letters/kafka", params={"limit": 1}).json()["items"][0]
        assert (routed["id"], routed["feed"]) == ("routed", feed)
        api.post(f"/dead-letters/kafka/{routed['reference']}/dismiss").raise_for_status()

        junk, _, early, _ = steward.get(PAGE).html.xpath("//*[@name='letter']/@value")
        assert stranger.post(PAGE, {"letter": early}).status == 404
        assert ours.person("viewer").post(PAGE, {"letter": early}).status == 403
        receiver = ours.app(name=late)
        assert "back on its topic" in steward.post(PAGE, {"letter": early}).message
        assert receiver.client.receive(30).passed["name"].to_list() == ["Ibis"]
        assert steward.post(PAGE, {"letter": early}).status == 404
        steward.post(PAGE, {"letter": junk, "dismiss": "yes"})
        assert (ids_for(steward), ids_for(stranger)) == ([], ["theirs"])
        actions = steward.get("/audit", action="dead-letter").texts("//tbody/tr/td[3]")
        assert actions == ["dead-letter.cleared", "dead-letter.retried", "dead-letter.cleared"]


def test_the_overview_tells_which_services_run(broker, tmp_path):
    mesh = {"kafka": broker.address, "kafka_prefix": unique("health"), "kafka_partitions": 1}
    (tmp_path / "worker").mkdir()
    with (
        Server(tmp_path, ("serve", "--only", "manager"), **mesh) as server,
        Server(tmp_path / "worker", ("serve", "--only", "fcd110"), **mesh),
        ExitStack() as opened,
    ):
        viewer = Console(server, opened).person("viewer")
        expected = [
            *(f"{name} Up" for name in ("Kafka", "Manager", "Terms (110)")),
            *(
                f"{name} Down"
                for name in ("Completeness (140)", "Accuracy (130)", "Provenance (120)")
            ),
        ]
        wait_until(lambda: viewer.get("/services").texts("//li") == expected, expected, 30)
