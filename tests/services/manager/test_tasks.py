"""A server applies each feed's retention unasked."""

import pytest

from fcd_manager import tasks

RULES = {"key": ["id"], "rules": [{"term": "n", "type": "integer"}]}


def run(wall, name):
    next(task for task in tasks.tasks_of(wall.manager) if task.name == name).run_round()


def expired_feeds(wall):
    with wall.manager.database.engine.connect() as connection:
        expired = connection.exec_driver_sql("SELECT feed FROM messages WHERE is_expired")
        return set(expired.scalars())


@pytest.mark.slow
def test_payloads_and_history_expire_each_in_their_own_round(wall, clock):
    wall.add_feed(RULES, "--keep-payloads", "1d", "--keep-history", "5d")
    wall.add_feed(RULES, name="kept")
    for feed in ("f", "kept"):
        for n in (1, 2):
            wall.publish(f"id,n\nA,{n}\n", feed)

    def after(name):
        run(wall, name)
        revisions = [len(wall.explain("A", feed=feed).revisions) for feed in ("f", "kept")]
        return expired_feeds(wall), revisions

    assert after("old history") == (set(), [2, 2])
    clock.advance(days=6)
    assert after("payloads") == ({"f"}, [2, 2])
    assert after("old history") == ({"f"}, [1, 2])


def test_a_feed_whose_retention_fails_holds_up_no_other(wall, clock, monkeypatch):
    for feed in "fg":
        wall.add_feed(RULES, "--keep-payloads", "1d", name=feed)
        wall.publish("id,n\nA,1\n", feed)
    expire = tasks.expire

    def fail_in_the_first(logs, lineage, feed, **options):
        if feed.name == "f":
            raise OSError("the disk is away")
        expire(logs, lineage, feed, **options)

    monkeypatch.setattr(tasks, "expire", fail_in_the_first)
    clock.advance(days=2)
    run(wall, "payloads")
    assert expired_feeds(wall) == {"g"}
