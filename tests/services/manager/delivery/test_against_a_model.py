"""Whatever happens to a feed, in whatever order, the receiver's table ends as a plain model's.

`MODEL_SEEDS=200` draws more stories.
"""

import json
import os
import random
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from unittest import mock

import pytest

from fcd_app.installation import manager_of, open_database
from fcd_app.settings import Settings
from fcd_manager.corrections.confirmation import confirm
from fcd_manager.corrections.redelivery import requeue
from fcd_manager.delivery import deadlines, inbox
from fcd_manager.delivery.deliverer import caught_up_feed
from fcd_manager.feeds import log
from fcd_manager.feeds.log import Follower
from fcd_manager.history.storage.log_entries import messages_in, unrecorded
from fcd_manager.history.tables import Cause
from fcd_manager.quarantine.decisions import Decision, Fix, Waiver, decide
from fcd_manager.quarantine.ruling_ends import end_due_waivers
from fcd_manager.reports.explain.explain import explain
from fcd_manager.retention.erasure import erase
from fcd_runtime.callers import OPERATOR
from fcd_runtime.storage.pages import every
from tests.services.manager.delivery.model import Model
from tests.support.clocks import ShiftedServer
from tests.support.cranked import firewall
from tests.support.long_form import sized
from tests.support.programs import wait_until
from tests.support.quick import seeds
from tests.support.receivers import Receiver, TopicReceiver, rows_of
from tests.support.server import unique
from tests.support.topics import Topics

SEEDS = int(os.environ.get("MODEL_SEEDS", sized(usual=1, long=4)))
SEEDS_ON_A_SERVER, STEPS_ON_A_SERVER = max(SEEDS // 4, 1), 35 if SEEDS < 4 else 80
KEYS = [f"key-{number:02}" for number in range(14)]
RULES = {"key": ["id"], "rules": [{"term": "n", "type": "integer"}]}
STEWARD = replace(OPERATOR, reason="asked the supplier")
SOON_MISSED = json.dumps({"session.timeout.ms": 3000, "heartbeat.interval.ms": 500})
WEIGHTS = {
    **{"snapshot": 5, "delta": 10, "fix": 4, "waive": 3, "discard": 2, "undo": 3, "expire": 1},
    **{"confirm": 2, "erase": 1, "receive": 8, "deliver_again": 2, "reload": 1, "compare": 2},
}


class Story:
    """It takes random steps in a firewall and in the model. `site` runs the firewall."""

    def __init__(self, site, clock, seed):
        self.site, self.clock, self.random = site, clock, random.Random(seed)
        self.model, self.receiver = Model(KEYS), Receiver(site.receiver)
        self.reloaded_at = 0

    def tell(self, steps, restarts):
        """Each kind of step comes at least once."""
        more = self.random.choices(list(WEIGHTS), list(WEIGHTS.values()), k=steps - len(WEIGHTS))
        names = self.random.sample([*WEIGHTS, *more], steps)
        for _ in range(restarts):
            names.insert(self.random.randrange(5, steps), "restart")
        for name in ("snapshot", *names, "compare"):
            print(name)
            getattr(self, name)()
            self.site.work_a_little(self.random)

    def snapshot(self):
        share = self.random.choice([0.5, 0.9, 0.9, 1])
        keys = [key for key in KEYS if self.random.random() < share] or KEYS[:1]
        rows = {key: self._values(key, 0.25) for key in keys}
        self.model.snapshot(rows)
        self._publish(rows, (), None)

    def delta(self):
        keys = self.random.sample(KEYS, self.random.randint(1, 4))
        deleted = [key for key in keys if self.random.random() < 0.2]
        rows = {key: self._values(key, 0.8) for key in keys if key not in deleted}
        self.model.delta(rows, deleted)
        self._publish(rows, deleted, False)

    def fix(self):
        value = str(self.random.randrange(100, 999))
        for record in self._decide(Cause.FIXED, _is_open, partial(Fix, values={"n": value})):
            record.set_fix(value)

    def waive(self):
        for record in self._decide(Cause.WAIVED, _is_open, partial(Waiver, until="1d")):
            record.waive()

    def discard(self):
        for record in self._decide(Cause.DISCARDED, lambda each: not each.discarded, Decision):
            record.discard()

    def undo(self):
        for record in self._decide(Cause.UNDONE, _is_decided, Decision):
            record.undo()

    def expire(self):
        self.site.finish()
        self.clock.advance(days=2)
        end_due_waivers(self.site.manager.logs)
        for record in self.model.records.values():
            record.end_waiver()

    def confirm(self):
        if self.model.kept:
            self.site.finish()
            assert confirm(self.site.manager.logs, STEWARD, "f").vanished == len(self.model.kept)
            self.model.confirm()

    def erase(self):
        if keys := self.model.keys():
            self.site.finish()
            erase(
                self.site.manager.logs,
                self.site.manager.lineage,
                self.site.manager.cluster,
                STEWARD,
                "f",
                key := self.random.choice(keys),
            )
            self.model.erase(key)

    def restart(self):
        self.site.restart()

    def receive(self):
        """It may reject a result, die before it has applied all, or lose its acknowledgements."""
        results = self.site.receiver.receive_many(self.random.randint(1, 5), timeout=0.01)
        for result in results:
            fate = self.random.choices(["ack", "reject", "lost ack", "die"], [12, 2, 2, 1])[0]
            print(" ", result.sequence, fate)
            if fate == "reject":
                result.reject("the table was locked")
            elif fate != "die":
                self._apply(result)
            if fate == "ack":
                result.ack()
            elif fate == "die":
                break
        for result in results:
            result.extend(0)

    def deliver_again(self):
        with self.site.manager.database.read() as session:
            rejected = list(every(partial(inbox.list_rejected, session, STEWARD)))
        for item in self.random.sample(rejected, len(rejected)):
            self.site.finish()
            requeue(self.site.manager.logs, STEWARD, item.id)

    def reload(self):
        """After a mishap, the receiver fetches its table and goes on from there."""
        table = self.site.receiver.export("f")
        self.receiver.rows = rows_of(table.records) if table.records.height else {}
        self.reloaded_at = table.sequence

    def compare(self):
        self.deliver_again()
        self.site.finish()
        wait_until(self._is_delivered, "the deliveries")
        while results := self.site.receiver.receive_many(timeout=0):
            for result in results:
                self._apply(result)
            self.site.receiver.ack(results)
        assert self.receiver.rows == self.model.table()
        assert rows_of(self.site.receiver.export("f").records) == self.model.table()

    def _is_delivered(self):
        caught_up_feed(self.site.manager.logs, STEWARD, "f")
        with self.site.manager.database.read() as session:
            return not log.ahead_of(session, "f", Follower.DELIVERY)

    def _apply(self, result):
        assert result.error is None
        if result.sequence > self.reloaded_at:
            self.receiver.apply(result)

    def _values(self, key, chance_of_change):
        before = self.model.records[key].sent
        if before and self.random.random() > chance_of_change:
            return before
        return self.random.choice(["1", "2", "3", "x", "y"]), self.random.choice("ab")

    def _publish(self, rows, deleted, snapshot):
        print(" ", rows, deleted)
        records = [{"id": key, "n": n, "text": text} for key, (n, text) in rows.items()]
        records += [{"id": key, "n": None, "text": None, "dq_delete": True} for key in deleted]
        self.site.sender.publish(records, "crm", snapshot=snapshot)

    def _decide(self, cause, condition, kind):
        keys = self.model.keys(condition)
        if not (keys := self.random.sample(keys, min(len(keys), self.random.randint(1, 2)))):
            return []
        print(" ", keys)
        self.site.finish_providers_messages()
        context = self.site.manager
        seen = [
            {"key": k, "revision": explain(context.logs, STEWARD, "f", k).revision} for k in keys
        ]
        decide(context.logs, STEWARD, "f", cause, kind(records=seen))
        return [self.model.records[key] for key in keys]


def _is_open(record):
    return not (record.passes or record.discarded)


def _is_decided(record):
    return record.fix or record.waived or record.discarded


class Cranked:
    """Messages are scored in a random order, and some stay under way for many steps."""

    def __init__(self, wall):
        self.wall, self.manager = wall, wall.manager
        self.sender, self.receiver, self.finish = wall.client("app"), wall.client("crm"), wall.run

    def work_a_little(self, random):
        self._finish_those(lambda _envelope: random.random() < 0.4)
        self.wall.follow(*random.sample(list(Follower), 3))

    def finish_providers_messages(self):
        """Stewards' entries behind the last of them stay under way."""
        with self.manager.database.read() as session:
            sent = [each.id for each in messages_in(session, unrecorded(session, "f"))]
        self._finish_those(lambda envelope: envelope.id <= max(sent, default=""))

    def restart(self):
        self.wall.waiting.clear()
        deadlines.resume(self.manager.database)

    def _finish_those(self, is_chosen):
        wall, chosen, others = self.wall, [], []
        wall.follow(Follower.DEADLINES)
        for envelope in wall.waiting:
            (chosen if is_chosen(envelope) else others).append(envelope)
        wall.waiting = chosen
        while wall.waiting:
            wall.step()
        wall.waiting = others


class Served:
    """A real server goes its own pace, and is killed. The steward works beside it."""

    def __init__(self, server, database):
        self.server, self.manager = server, manager_of(Settings(), database)
        erp, crm = server.app(name="erp"), server.app(name="crm")
        self.sender, self.receiver = erp.client, crm.client

    def work_a_little(self, _random):
        pass

    def finish(self):
        def has_ended():
            with self.manager.database.read() as session:
                span = log.ahead_of(session, "f", Follower.DELIVERY)
                return all(row.state == "done" for row in log.read(session, span, ("state",)))

        wait_until(has_ended, "the results", 120)

    finish_providers_messages = finish

    def restart(self):
        self.server.kill()
        self.server.start()


@pytest.mark.parametrize("seed", seeds(SEEDS))
@pytest.mark.slow
def test_in_any_order(wall, clock, seed):
    wall.add_feed(RULES, "--snapshot", "--withhold" if seed % 2 else "--deliver-all")
    Story(Cranked(wall), clock, seed).tell(80, restarts=4)


def test_on_mariadb(fcd, monkeypatch, clock, mariadb):
    with firewall(fcd, monkeypatch, mariadb.new_database()) as wall:
        wall.add_feed(RULES, "--snapshot")
        Story(Cranked(wall), clock, 1000).tell(STEPS_ON_A_SERVER, restarts=4)


def served(opened, folder, **settings):
    server = opened.enter_context(ShiftedServer(folder, **settings))
    opened.enter_context(mock.patch.dict(os.environ, server.settings))
    site = Served(server, opened.enter_context(open_database(Settings())))
    rules = server.write(".yaml", RULES)
    server.command(
        "feed", "add", "f", "--from", "erp", "--to", "crm", "--rules", rules, "--snapshot"
    )
    return site


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2000, 2000 + SEEDS_ON_A_SERVER))
def test_embedded_over_http(tmp_path, clock, seed):
    with ExitStack() as opened:
        Story(served(opened, tmp_path), clock, seed).tell(STEPS_ON_A_SERVER, restarts=2)


@pytest.mark.parametrize("seed", range(3000, 3000 + SEEDS_ON_A_SERVER))
def test_on_kafka(tmp_path, clock, broker, postgresql, seed):
    settings = {"kafka": broker.address, "kafka_prefix": unique("model"), "kafka_partitions": 3}
    settings |= {"kafka_options": SOON_MISSED, "database": postgresql.new_database()}
    with ExitStack() as opened:
        site = served(opened, tmp_path, **settings)
        story = Story(site, clock, seed)
        story.tell(STEPS_ON_A_SERVER, restarts=2)
        topics, plain = opened.enter_context(closing(Topics(site.server, "crm"))), TopicReceiver()
        last = site.receiver.export("f").sequence
        while plain.sequence < last:
            plain.apply(topics.next())
        assert plain.rows == story.model.table()
