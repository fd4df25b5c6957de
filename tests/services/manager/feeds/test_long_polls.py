"""Those who wait cost no query of their own, and are woken whoever has made the news."""

import asyncio

import pytest

from fcd_manager.delivery import inbox, outbox
from fcd_manager.feeds.log import Follower
from fcd_manager.feeds.notifier import Awaited, arrived
from fcd_runtime.callers import Caller
from tests.support.cranked import APP, firewall

CRM = Caller("crm", "default")


def test_the_shared_look_agrees_with_each_ones_own(fcd, monkeypatch, database_url):
    with firewall(fcd, monkeypatch, database_url) as wall:
        wall.add_feed(None)
        context = wall.manager
        first, second = (Awaited("app", wall.accept([{"id": n}]).id) for n in "12")
        everyone = [Awaited("app"), Awaited("crm"), first, second]

        def news():
            found = arrived(context.database, everyone)
            for each in (first, second):
                assert (each in found) == bool(
                    outbox.own_result(context.database, context.store, APP, each.message)
                )
            return found

        assert news() == set()
        for ended in ({second}, set()):
            unscored = wall.waiting[:-1]
            del wall.waiting[:-1]
            while wall.waiting:
                wall.step()
            wall.waiting = unscored
            assert news() == ended
        wall.follow(Follower.DELIVERY)
        assert news() == {first, second, Awaited("crm")}
        item = inbox.lease_next(context.database, context.store, CRM, 600)
        assert news() == {first, second}
        inbox.extend_lease(context.database, CRM, item.id, 0)
        wall.client("crm").request("app")
        assert news() == set(everyone)


@pytest.mark.slow
def test_idle_polls_do_not_look_and_one_is_woken_for_each_item(wall):
    wall.add_feed(None)
    context, looks = wall.manager, []

    async def look():
        looks.append(item := inbox.lease_next(context.database, context.store, CRM, 600))
        return item

    async def poll_and_deliver():
        given = context.database, Awaited("crm"), look, 600, asyncio.Event().wait
        polls = [asyncio.create_task(context.logs.notifier.wait_for(*given)) for _ in range(300)]
        await asyncio.sleep(0.6)
        assert len(looks) == 300
        wall.accept([{"id": "1"}])
        wall.run()
        done, _ = await asyncio.wait(polls, timeout=30, return_when=asyncio.FIRST_COMPLETED)
        assert (len(done), len(looks) < 305) == (1, True)
        context.logs.notifier.is_closed = True
        return await asyncio.wait_for(asyncio.gather(*polls), 30)

    assert sum(map(bool, asyncio.run(poll_and_deliver()))) == 1
