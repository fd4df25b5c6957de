"""Live traffic goes before history, which catches up afterwards."""

import threading

import pytest

from fcd_manager.delivery.deliverer import catch_up, feeds_behind
from fcd_runtime.bursts import Bursts

RULES = {"rules": [{"term": "vat", "unique": True}]}


def is_behind(wall):
    return bool(feeds_behind(wall.manager.database))


def recorded(wall):
    with wall.manager.database.read() as session:
        return session.connection().exec_driver_sql("SELECT count(*) FROM cases").scalar()


@pytest.mark.parametrize("key", [{"key": ["id"]}, {}], ids=["keyed", "keyless"])
@pytest.mark.parametrize("others", [1, 150], ids=["few", "many"])
@pytest.mark.slow
def test_only_a_record_that_has_failed_waits_for_history(wall, key, others):
    wall.add_feed(RULES | key)
    rest = "".join(f"R{number},{number}\n" for number in range(others))
    wall.publish(f"id,vat\n{rest}C,y\nD,z\n")
    wall.publish(f"id,vat\n{rest}A,x\nB,x\n")
    for never_failed in ("NEW,new", "R0,0", "C,y"):
        assert len(wall.publish(f"id,vat\n{never_failed}\n").passed) == 1
    assert recorded(wall) == 0
    assert wall.publish("id,vat\nB,x\n").passed == []
    assert recorded(wall) == 2
    catch_up(wall.manager.logs, "f")
    assert not is_behind(wall)
    assert wall.publish("id,vat\nA,x\n").passed == []


class Stopping(threading.Event):
    """Waiting takes no time, and only moves its clock."""

    seconds = 0.0

    def wait(self, timeout=None):
        self.seconds += timeout
        return self.is_set()


@pytest.fixture
def stopping():
    return Stopping()


@pytest.fixture
def bursts(stopping):
    return Bursts(lambda: stopping.seconds)


def test_small_batches_hold_up_no_task(bursts, stopping):
    with bursts.handling(199):
        bursts.wait_for_calm(stopping)
    assert stopping.seconds == 0


def test_a_task_goes_on_soon_after_a_burst_even_if_that_has_failed(bursts, stopping):
    with pytest.raises(OSError, match="outage"), bursts.handling(200):
        raise OSError("outage")
    bursts.wait_for_calm(stopping)
    assert stopping.seconds == 0.5


def test_a_burst_that_never_ends_holds_up_a_task_for_half_a_minute(bursts, stopping):
    with bursts.handling(1000):
        bursts.wait_for_calm(stopping)
        assert stopping.seconds == 30
        stopping.set()
        bursts.wait_for_calm(stopping)
        assert stopping.seconds < 31
