"""Fills an installation with something of every kind that FCD stores.

The tests hold the fixtures of all releases against these inputs. So add to them, and change none.
"""

import io
import os
from contextlib import redirect_stdout
from pathlib import Path
from unittest import mock

from fcd_app import lineage
from fcd_app.cli import run
from fcd_app.installation import open_database
from fcd_app.settings import Settings
from fcd_manager.access import people
from fcd_manager.alerts.alerts import announce
from fcd_manager.connectors.front_door.tables import FeedPartition, LastInboxCall
from fcd_manager.dead_letters.refused_records import HandledLetter
from fcd_manager.feeds.log import Follower
from fcd_manager.history.receivers_table import note_uncovered
from fcd_manager.results import service
from tests.services.fcd120.exchanges.backends import Backend
from tests.support.commands import read_csv
from tests.support.cranked import HandCrankedMesh
from tests.support.entities import firm, respelt

INPUTS = Path(__file__).with_name("inputs")
PASSWORD = "correct horse battery"
WAREHOUSE = "postgres://warehouse.invalid:5432"

# How many records, and how long a text in each, make a message take each of its stored forms.
FORMS = {"cells": (3, 1), "inline": (120, 1), "blob": (130, 2500)}


def articles(prefix, form):
    """Only the first fails."""
    count, length = FORMS[form]
    records = [
        {"sku": f"{prefix}-{form}-{number}", "weight": str(number), "text": "ä" * length}
        for number in range(count)
    ]
    records[0]["weight"] = "heavy"
    return records


def fill():
    """The one in FCD_HOME, from the current folder's inputs. Returns the tokens and the ids."""
    settings = Settings()
    with open_database(settings, create=True) as database:
        scenario = _Scenario(database, settings)
        scenario.set_up()
        scenario.keep_suppliers()
        scenario.deliver_articles()
        scenario.guard_a_table()
        scenario.clean_records()
        scenario.ask_for_records()
        scenario.match_entities()
        scenario.trace_lineage()
        scenario.leave_work_undone()
    return scenario.known


def _fcd(line, *more):
    printed = io.TextIOWrapper(io.BytesIO(), encoding="utf-8", write_through=True)
    with redirect_stdout(printed):
        assert run([*line.split(), *more]) == 0, line
    return printed.buffer.getvalue().decode().strip()


class _Scenario(HandCrankedMesh):
    def __init__(self, database, settings):
        super().__init__(database, settings)
        self.known = {"tokens": {}, "ids": {}}

    def set_up(self):
        _fcd("dictionary import dictionary.csv")
        _fcd("lists add payment-terms payment-terms.csv")
        _fcd("rules add suppliers suppliers-1.yaml")
        _fcd("rules add suppliers suppliers-2.yaml --compatibility none")
        _fcd("rules add articles articles.yaml")
        tokens = self.known["tokens"]
        for name in ("erp", "crm"):
            tokens[name] = _fcd(f"app add {name} --vocabulary {name}")
        for name in ("shop", "delivered", "waiting", "unfinished", "plm", "analytics"):
            tokens[name] = _fcd(f"app add {name}")
        _fcd("feed add suppliers --from erp --to crm --rule-set suppliers --snapshot")
        for name in ("delivered", "waiting", "unfinished"):
            _fcd(f"feed add {name} --from shop --to {name} --rule-set articles")
        with mock.patch("sys.stdin", io.StringIO(PASSWORD)):
            _fcd("user add ada --role steward")
        tokens["ada"] = people.sign_in(self.manager.database, "ada", PASSWORD).token
        self.known["webhook_secret"] = _fcd("webhook set pager https://pager.invalid/fcd")

    def keep_suppliers(self):
        """The inputs say what becomes of each."""
        self._send("monday", "erp", "crm", "monday.csv")
        _fcd("case fix S2 --feed suppliers --set LAND1=GB --as ada --reason", "ISO 3166")
        _fcd("case waive S3 --feed suppliers --until 2030-01-01 --as ada --reason", "Old contract")
        _fcd("case discard S4 --feed suppliers --as ada --reason", "Gone out of business")
        self.run()
        _fcd("erase S6 --feed suppliers --yes")
        self._send("too few", "erp", "crm", [{"LIFNR": "S1", "NAME1": "Alone", "IBAN": None}])
        self._send("tuesday", "erp", "crm", "tuesday.csv")
        while item := self.client("crm").receive(0):
            item.ack()

    def deliver_articles(self):
        for form in FORMS:
            self._send(f"delivered {form}", "shop", "delivered", articles("D", form))
            self.client("delivered").receive(0).ack()
        self._send("rejected", "shop", "delivered", articles("R", "cells"))
        self.client("delivered").receive(0).reject("Not our range")
        self._send("failed", "shop", "delivered", articles("F", "cells"), finish=False)
        self.waiting.clear()
        service.fail(self.manager.logs, self.known["ids"]["failed"], "a service broke down")

    def guard_a_table(self):
        """One record is taken back, one is stale, and eight wait for a confirmation."""
        self.known["tokens"]["guarded"] = _fcd("app add guarded")
        _fcd("feed add guarded --from shop --to guarded --rule-set articles --snapshot")
        records = [{"sku": f"G{number}", "weight": "1"} for number in range(12)]
        self._send("whole", "shop", "guarded", records)
        _fcd("case discard G0 --feed guarded --revision 1 --as ada --reason", "A sample")
        self._send("cut off", "shop", "guarded", [*records[:3], records[3] | {"weight": "heavy"}])

    def clean_records(self):
        """One record has got another key, and one is repaired."""
        self.known["tokens"]["cleaned"] = _fcd("app add cleaned")
        _fcd("feed add cleaned --from shop --to cleaned --rules cleaning.yaml")
        self._send("as sent", "shop", "cleaned", [{"sku": "1", "land": "FR"}])
        _fcd("feed set cleaned --clean")
        self._send("repaired", "shop", "cleaned", [{"sku": "2", "land": "D"}])

    def ask_for_records(self):
        ids, analytics = self.known["ids"], self.client("analytics")
        rules = {"rules": [{"term": "project", "required": True}]}
        ids["answered"] = analytics.request("plm", ["project"], rules=rules, id="answered")
        self.client("plm").receive(0).answer([{"project": "Apollo"}])
        self.run()
        ids["open"] = analytics.request("plm", ["project"], "project <> 'Apollo'", rules, id="open")

    def match_entities(self):
        """Two records are linked, a steward joins two, and one message waits for the set."""
        self.known["tokens"]["mastered"] = _fcd("app add mastered")
        _fcd("app add firms")
        _fcd("feed add firms --from shop --to firms --rules firms.yaml")
        self._send("firms", "shop", "firms", [firm(1), firm(2), firm(3), respelt(1, "A")])
        _fcd("entity add firms --feed firms")
        _fcd("entity same firms firms/S2 firms/S3 --as ada --reason", "One owner")
        _fcd("entity choose firms firms/S3 --term city --as ada")
        _fcd("entity golden add firms mastered --to mastered")
        self.follow(Follower.GOLDEN)
        self._send("a further firm", "shop", "firms", [firm(4)])
        self.follow(Follower.HISTORY)

    def trace_lineage(self):
        lineage.catch_up(self.manager)
        _fcd("lineage import events.jsonl")
        _fcd(f"lineage sql views.sql --namespace {WAREHOUSE} --database dwh --schema public")
        _fcd(
            "lineage stitch add vendors dwh.public.vendors --namespace lake --to-namespace",
            WAREHOUSE,
        )
        _fcd("lineage assign vendors land LAND1 --vocabulary erp --namespace lake")
        _fcd("lineage expect load --namespace etl --schedule 1d")
        _fcd("flows import flows")
        with Backend() as backend, mock.patch.dict(os.environ, OPENLINEAGE_URL=backend.url):
            answers = iter([400])
            backend.status_for = lambda _event: next(answers, 200)
            del os.environ["OPENLINEAGE_DISABLED"]
            _fcd("lineage backend send")

    def leave_work_undone(self):
        """As a server does that is killed: each of its queues holds something."""
        _fcd("alerts")
        announce(self.manager.database)
        for form in FORMS:
            self._send(f"waiting {form}", "shop", "waiting", articles("W", form))
        for form in FORMS:
            self._send(
                f"unfinished {form}", "shop", "unfinished", articles("U", form), finish=False
            )
        with self.manager.database.write() as session:
            note_uncovered(session, "suppliers", ["S0"])
            session.add(LastInboxCall(application="crm", partition_number=0, position=7, sent_at=1))
            session.add(FeedPartition(topic="fcd.out.crm", feed="suppliers", partition_number=1))
            session.add(HandledLetter(id="0" * 32))

    def _send(self, own_id, sender, receiver, records, finish=True):
        if isinstance(records, str):  # as rows, since lineage would keep a file's path
            records = read_csv(Path(records))
        self.known["ids"][own_id] = self.client(sender).publish(records, receiver, id=own_id)
        if finish:
            self.run()
