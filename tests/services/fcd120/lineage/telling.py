"""Writes events briefly, and asks the graph by name."""

import itertools
from contextlib import closing, contextmanager

from fcd_120.lineage.accepting import record_events
from fcd_120.lineage.queries.details import node_details
from fcd_120.lineage.queries.edges import When, edges_at
from fcd_120.lineage.queries.nodes import find_node, search_nodes
from fcd_120.lineage.queries.traces import trace
from fcd_120.lineage.stewardship.stitches import NewStitch, add_stitch
from fcd_app.migrations import bring_up_to_date
from fcd_runtime.callers import Caller, Right
from fcd_runtime.storage.database import Database

_numbers = itertools.count()


def dataset(name, namespace="db", **facets):
    return {"namespace": namespace, "name": name, "facets": facets}


def _datasets(given):
    listed = given.split() if isinstance(given, str) else given
    return [dataset(each) if isinstance(each, str) else each for each in listed]


def design(job, inputs="", outputs="", day=1, **facets):
    return {
        "eventTime": f"2027-01-{day:02}T12:00:00Z",
        "job": {"namespace": "etl", "name": job, "facets": facets},
        "inputs": _datasets(inputs),
        "outputs": _datasets(outputs),
    }


def run(job, inputs="", outputs="", day=1, kind="COMPLETE", id=None, **facets):
    told = {"runId": id or f"run-{next(_numbers)}", "facets": facets}
    return {**design(job, inputs, outputs, day), "eventType": kind, "run": told}


def about(given, day=1):
    return {"eventTime": f"2027-01-{day:02}T12:00:00Z", "dataset": given}


def schema(*names):
    return {"fields": [{"name": name, "type": "text"} for name in names]}


def source(column, subtype="IDENTITY", kind="DIRECT", **more):
    name, field = column.split(".")
    how = [{"type": kind, "subtype": subtype, **more}]
    return {"namespace": "db", "name": name, "field": field, "transformations": how}


def derived(name, **fields):
    told = {field: {"inputFields": sources} for field, sources in fields.items()}
    return dataset(name, columnLineage={"fields": told})


def dropped(name):
    return dataset(name, lifecycleStateChange={"lifecycleStateChange": "DROP"})


def on(day):
    return day and f"2027-01-{day:02}"


@contextmanager
def new_database(url):
    with closing(Database(url)) as database:
        bring_up_to_date(database)
        yield database


class Graph:
    """Of an organization of its own, so that many tests can share a database."""

    def __init__(self, database, organization=None):
        self.organization = organization or f"org{next(_numbers)}"
        self.caller = Caller("sam", self.organization, Right.STEWARD, "person")
        self.database = database.used_by(self.caller)

    def tell(self, *events):
        outcomes = record_events(self.database, self.organization, events)
        assert [each.reason for each in outcomes if each.reason] == []

    def ask(self, query, *arguments, **options):
        with self.database.read() as session:
            return query(session, self.caller, *arguments, **options)

    def change(self, work, *arguments):
        with self.database.write() as session:
            return work(session, self.caller, *arguments)

    def id(self, name):
        """A column is written `table:column`."""
        name, _, column = name.partition(":")
        return self.ask(find_node, name, column=column or None).id

    def trace(self, name, direction, at=None, since=None, **options):
        return self.ask(trace, self.id(name), direction, When.of(on(at), on(since)), **options)

    def reach(self, name, direction, **options):
        found = self.trace(name, direction, **options)
        reached = found.columns if ":" in name else found.datasets
        return " ".join(sorted(each.title for each in reached))

    def edges(self, at=None):
        """Every edge from one data set to another, as the names of source, job and target."""
        names = {each.id: each.name for each in self.ask(search_nodes).items}
        with self.database.read() as session:
            held = list(edges_at(session, "target", names, When.of(on(at))))
        whole = [each for each in held if each.kind == "data" and each.source]
        return {(names[each.source], names.get(each.job), names[each.target]) for each in whole}

    def details(self, name, at=None):
        return self.ask(node_details, self.id(name), When.of(on(at)))

    def stitch(self, one, other, kind="same"):
        new = NewStitch(kind=kind, source=self.id(one), target=self.id(other))
        return self.change(add_stitch, new)
