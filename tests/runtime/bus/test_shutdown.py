"""A request to end is obeyed also when the broker is away."""

from unittest.mock import Mock

from fcd.parallel import join_all, joining_within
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


def test_parts_that_stop_in_turn_share_one_deadline():
    thread = Mock()
    with joining_within(0):
        join_all([thread], 15)
    join_all([thread], 15)
    assert [call.args[0] > 1 for call in thread.join.call_args_list] == [False, True]
