"""Cleans records in memory."""

import polars as pl

from fcd.rules.model import Party, Role
from fcd.scoring.plan import Plan
from fcd.scoring.program import verify
from fcd.tables.table import Table
from fcd.writers.cleaned_file import cleaned_records
from fcd_app.checking import Input, TableCheck
from fcd_app.checking.engines import LocalEngine
from tests.support.scoring import NOW, rules_of, table_of


class Cleaned:
    def __init__(self, records, rules, *, suggests=False, plan=None):
        table = records if isinstance(records, Table) else table_of(records)
        plan = plan or Plan.of([Party("rules", Role.FEED, rules_of(rules))], cleans=True)
        verify(plan)
        engine, self._batches = LocalEngine(table, suggests=suggests), []
        check = TableCheck(Input("records", table, "0" * 64, engine=engine), plan, now=NOW)
        self.report = check.run(lambda: self._batches.clear() or [self])
        batches = self._batches
        self.rows = pl.concat(cleaned_records(check.program, b.frame) for b in batches).to_dicts()
        self.changes = pl.concat(batch.changes for batch in batches).to_dicts()
        self.findings = pl.concat(batch.findings for batch in batches).to_dicts()

    def write(self, batch):
        self._batches.append(batch)

    def finish(self, _report):
        pass

    def column(self, name):
        return [row[name] for row in self.rows]


def cleaned_values(entry, values, **options):
    """Clean the values of the term `v` under one entry."""
    records = [{"id": str(n), "v": value} for n, value in enumerate(values)]
    return Cleaned(records, f"rules: [{{term: v, {entry}}}]", **options).column("v")
