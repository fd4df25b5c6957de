"""Scores records in memory, cut into any batches."""

from datetime import UTC, datetime
from itertools import pairwise

import polars as pl

from fcd.checks.parse import parse_rules
from fcd.errors import Place
from fcd.readers import read_table
from fcd.readers.options import ReadOptions
from fcd.readers.source import Source
from fcd.rules.document import Node
from fcd.rules.model import Party, Role
from fcd.rules.yaml_text import read_yaml
from fcd.scoring.plan import Plan
from fcd.tables.cells import record_of
from fcd.tables.collector import Collector
from fcd.writers.target import tagged
from fcd_app.checking import Input, TableCheck

NOW = datetime(2025, 6, 15, 12, tzinfo=UTC)


def rules_of(rules):
    return parse_rules(read_yaml(rules, "rules.yaml") if isinstance(rules, str) else Node.of(rules))


def table_of(records):
    collector = Collector("records")
    for number, record in enumerate(records, start=1):
        collector.add(record_of(record, Place("records", number)))
    return collector.finish()


def read(content, name="in.csv", **options):
    content = content if isinstance(content, bytes) else content.encode()
    return read_table(Source(name, content), ReadOptions(**options))


def cut(table, points):
    """Make the table give its records in batches that end at these points."""
    whole = pl.concat(table.batches())
    bounds = [0, *sorted(points), whole.height]
    table.parts = lambda _keys: (whole[start:end] for start, end in pairwise(bounds))


class Scored:
    def __init__(self, table, plan):
        self._batches = []
        check = TableCheck(Input("records", table, "0" * 64), plan, now=NOW)
        self.report = check.run(self._start)
        columns = [output.column for output in check.program.outputs]
        frames = [
            tagged(b.records, columns).with_columns(b.records["passed"]) for b in self._batches
        ]
        self.rows = [row for frame in frames for row in frame.to_dicts()]
        self.findings = [row for batch in self._batches for row in batch.findings.to_dicts()]

    def _start(self):
        self._batches.clear()
        return [self]

    def write(self, batch):
        self._batches.append(batch)

    def finish(self, _report):
        pass

    def column(self, name):
        return [row[name] for row in self.rows]


def score(records, *rule_sets, cuts=(), **levels):
    """Several rule sets are the feed's, the provider's and the requester's, in that order."""
    table = table_of(records)
    if cuts:
        cut(table, cuts)
    parties = [
        Party(role.value, role, rules_of(rules))
        for role, rules in zip(Role, rule_sets, strict=False)
        if rules is not None
    ]
    return Scored(table, Plan.of(parties, **levels))


def failing(values, rule):
    """The values of one term `v` that fail any check of the rule."""
    scored = score([{"v": value} for value in values], {"rules": [{"term": "v", **rule}]})
    return [v for v, findings in zip(values, scored.column("dq_findings"), strict=True) if findings]
