"""Every service in the test's own process, moving only when the test says so."""

import json
from contextlib import contextmanager

from fcd.readers.source import Source
from fcd_app.installation import manager_of, open_database
from fcd_app.local_transport import LocalTransport
from fcd_app.server import workers_of
from fcd_app.settings import Settings
from fcd_manager.delivery import inbox, outbox
from fcd_manager.feeds.log import Follower
from fcd_manager.followers import jobs_of
from fcd_manager.publish import submit
from fcd_manager.quarantine.cases import CaseFilter, list_cases
from fcd_manager.reports.explain.explain import explain
from fcd_manager.results import service
from fcd_manager.submissions.submission import Submission
from fcd_runtime.bus.envelope import MANAGER
from fcd_runtime.callers import OPERATOR, Caller
from fcd_runtime.storage.pages import Paging
from icsapi import Client

APP = Caller("app", "default")


class HandCrankedMesh:
    """Its bus keeps what is sent, until `run` takes it round."""

    def __init__(self, database, settings):
        self.manager = manager_of(settings, database, self)
        workers = workers_of(self.manager.store, settings)
        self.services = {each.name: each for each in workers if each.engine == "local"}
        self.services[MANAGER] = service.service(self.manager.logs)
        self.waiting, self.bundles = [], []

    def send(self, *envelopes):
        self.waiting += envelopes

    def submit(self, messages, rules, **options):
        document = Source("rules", json.dumps(rules).encode())
        sources = [Source("records.json", json.dumps(each).encode()) for each in messages]
        submissions = [Submission(each, to="app", rules=document, **options) for each in sources]
        return submit.submit_all(self.manager.intake, APP, submissions)

    def step(self):
        """The service at which the last envelope waits takes all that wait for it."""
        name = self.waiting[-1].route[0]
        own = [each for each in self.waiting if each.route[0] == name]
        self.waiting = [each for each in self.waiting if each.route[0] != name]
        self.send(*self.services[name].handle(own))
        self.bundles += [len(each.messages) for each in self.waiting]

    def holds(self, _envelope):
        return False

    def follow(self, *followers):
        """These followers work once wherever they are due."""
        for job in jobs_of(self.manager, self):
            if job.follower in followers:
                with self.manager.database.read() as session:
                    feeds = job.feeds_due(session.connection())
                for feed in feeds:
                    job.work(feed)

    def run(self):
        """All is scored and delivered, also what commands have left. History may stay behind."""
        self.follow(Follower.DEADLINES, Follower.DELIVERY, Follower.DISCARDS, Follower.SPELLINGS)
        while self.waiting:
            while self.waiting:
                self.step()
            self.follow(Follower.DELIVERY, Follower.DISCARDS, Follower.SPELLINGS)

    def client(self, name, organization="default"):
        return Client(LocalTransport(self.manager, Caller(name, organization)))

    def result(self, receipt):
        return outbox.own_result(self.manager.database, self.manager.store, APP, receipt.id)


class Firewall(HandCrankedMesh):
    """Feeds from `app` to `crm`. Stewards work through the commands."""

    def __init__(self, database, settings, fcd):
        super().__init__(database, settings)
        self.fcd = fcd
        for name in ("app", "crm"):
            fcd("app", "add", name)

    def add_feed(self, rules, *options, name="f"):
        self.set_feed(rules, "--from", "app", "--to", "crm", *options, name=name, verb="add")

    def set_feed(self, rules, *options, name="f", verb="set"):
        given = ["--rules", self.fcd.write("rules.json", json.dumps(rules))] if rules else []
        given += ["--compatibility", "none"] if verb == "set" else []
        outcome = self.fcd("feed", verb, name, *given, *options)
        assert outcome.status == 0, outcome.stderr

    def accept(self, records, feed="f", **options):
        """A text is CSV."""
        is_csv = isinstance(records, str)
        content = (records if is_csv else json.dumps(records)).encode()
        source = Source("in.csv" if is_csv else "in.json", content)
        return submit.submit(
            self.manager.intake, APP, Submission(source, to="crm", feed=feed, **options)
        )

    def publish(self, records, feed="f", **options):
        """What the receiver gets."""
        receipt = self.accept(records, feed, **options)
        return next(result for result in self.delivered() if result.id == receipt.id)

    def delivered(self):
        self.run()
        results, crm = [], Caller("crm", "default")
        while item := inbox.lease_next(
            self.manager.database, self.manager.store, crm, self.manager.lease_seconds
        ):
            inbox.acknowledge(self.manager.logs, crm, item.id)
            results.append(item.result)
        return results

    def released(self):
        return [row for result in self.delivered() for row in result.passed]

    def case(self, *arguments, feed="f"):
        return self.fcd("case", *arguments, "--feed", feed, "--json")

    def cases(self, feed="f", *, are_open=True, **wanted):
        page = list_cases(
            self.manager.logs,
            OPERATOR,
            feed,
            CaseFilter(**wanted),
            Paging(limit=1000),
            are_open=are_open,
        )
        return page.items

    def failing(self, feed="f"):
        return {case.key: case.checks for case in self.cases(feed)}

    def explain(self, key, term=None, feed="f"):
        return explain(self.manager.logs, OPERATOR, feed, key, term)

    def states(self, key):
        return [revision.state for revision in self.explain(key).revisions]


@contextmanager
def firewall(fcd, monkeypatch, url=None):
    monkeypatch.setenv("FCD_DATABASE", url or "")
    settings = Settings()
    with open_database(settings, create=True) as database:
        yield Firewall(database, settings, fcd)
