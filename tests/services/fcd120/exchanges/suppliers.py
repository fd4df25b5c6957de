"""A feed of suppliers from `erp` to `shop`, which speak different vocabularies."""

import json
import uuid

from fcd.messages.model import ProvenanceEvent
from fcd.readers.source import Source
from fcd_120.exchanges.filters import ExchangeFilter
from fcd_120.exchanges.impact import impact
from fcd_120.lineage.accepting import record_events
from fcd_120.lineage.log import whole_log
from fcd_120.lineage.queries.nodes import find_node
from fcd_120.lineage.queries.traces import trace
from fcd_app import lineage
from fcd_manager.history.lineage import DELIVERIES, hand_over
from fcd_manager.publish import submit
from fcd_manager.submissions.submission import Submission
from fcd_runtime.callers import OPERATOR, Caller, Right
from fcd_runtime.storage.columns import now
from tests.support.dictionaries import SUPPLIERS

RULES = {
    "key": ["Nummer"],
    "sensitive": ["UStId"],
    "optional": ["UStId"],
    "derive": {"Etikett": "Firma || ' ' || Land"},
    "rules": [
        {"term": "Firma", "required": True},
        {"term": "UStId", "pattern": r"DE\d+"},
    ],
}
# One passes, one has no name, and one has a wrong tax number.
RECORDS = """\
Nummer,Firma,Land,UStId
S1001,Acme,Deutschland,DE811
S1002,,Frankreich,DE812
S1003,Bolt,Deutschland,geheim-77
"""


def viewer_of(organization):
    return Caller("viewer", organization, Right.VIEWER, "person")


class Suppliers:
    def __init__(self, wall):
        self.wall, self.manager, self.fcd = wall, wall.manager, wall.fcd
        self.organizations = {"app": "default", "crm": "default"}

    def do(self, *arguments):
        outcome = self.fcd(*arguments)
        assert outcome.status == 0, outcome.stderr
        return outcome

    def open(self, *options, receiver="default", rules=RULES):
        header, *rows = SUPPLIERS.splitlines()
        for name, vocabulary, owner in [("erp", "erp", "default"), ("shop", "crm", receiver)]:
            own = [f"{row},{owner}" for row in rows if f",{vocabulary}," in row]
            terms = self.fcd.write("terms.csv", "\n".join([f"{header},organization", *own]))
            self.do("dictionary", "import", terms)
            self.do("app", "add", name, "--vocabulary", vocabulary, "--organization", owner)
            self.organizations[name] = owner
        document = self.fcd.write("rules.json", json.dumps(rules))
        ends = ["--from", "erp", "--to", "shop"]
        self.do("feed", "add", "suppliers", *ends, "--rules", document, *options)
        return self

    def accept(self, records=RECORDS, sender="erp", to="shop", name="in.csv", **options):
        submission = Submission(Source(name, records.encode()), to=to, **options)
        caller = Caller(sender, self.organizations[sender])
        return submit.submit(self.manager.intake, caller, submission).id

    def send(self, *arguments, **options):
        message_id = self.accept(*arguments, **options)
        self.settle()
        return message_id

    def settle(self):
        self.wall.run()
        hand_over(self.manager.database, self.manager.store, self.manager.lineage)

    def ask(self, query, *arguments, caller=OPERATOR):
        with self.manager.database.read() as session:
            return query(session, caller, *arguments)

    def impact(self, caller=OPERATOR, **question):
        return self.ask(impact, ExchangeFilter(**question), DELIVERIES, caller=caller)

    def logged(self, organization="default"):
        lineage.catch_up(self.manager)
        with self.manager.database.read() as session:
            return [each.event for each in whole_log(session, organization)]

    def traced(self, name, direction, column=None, caller=OPERATOR):
        lineage.catch_up(self.manager)
        with self.manager.database.read() as session:
            node = find_node(session, caller, name, column=column)
            found = trace(session, caller, node.id, direction)
        return {each.title for each in (found.columns if column else found.datasets)}

    def tell(self, *events, organization="default"):
        outcomes = record_events(self.manager.database, organization, events)
        assert {each.status for each in outcomes} == {"stored"}


def read_from(source):
    return {"provenance": (ProvenanceEvent("create", now(), source=source),)}


def run_event(job, kind="COMPLETE", at=None, reads=None, writes=None, rows=None, **run):
    """Another system's."""
    statistics = {} if rows is None else {"outputStatistics": {"rowCount": rows}}
    return {
        "eventType": kind,
        "eventTime": (at or now()).isoformat(),
        "producer": "urn:etl",
        "run": {"runId": str(uuid.uuid4()), **run},
        "job": {"namespace": "etl", "name": job},
        "inputs": [{"namespace": reads[0], "name": reads[1]}] if reads else [],
        "outputs": [{"namespace": writes[0], "name": writes[1], "outputFacets": statistics}]
        if writes
        else [],
    }
