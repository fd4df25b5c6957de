"""A request to end is obeyed also when the broker is away."""

from tests.support import brokers
from tests.support.server import Server


def test_it_ends_without_its_broker(tmp_path):
    with (
        brokers.launched(tmp_path) as broker,
        Server(tmp_path, kafka=broker.address, kafka_prefix="fcd", kafka_partitions=1) as server,
    ):
        app = server.app()
        app.client.result(app.client.publish([{"a": "1"}], to=app.name))
        broker.kill()
        assert server.stop() == 0
