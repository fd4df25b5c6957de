"""A job holds what either engine must know before it matches: sources, layout and settings."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

import polars as pl

from fcd.errors import InputError, RuleError, count_of, suggest
from fcd.matching.learning import learn_settings
from fcd.matching.records import Records
from fcd.rules.document import Node
from fcd.rules.match import LinedColumns, MatchSettings
from fcd.rules.model import RuleSet
from fcd.scoring.judge import broken_limits
from fcd.scoring.program import terms_of
from fcd.scoring.tally import Tally
from fcd.tables.table import FINDINGS, SURPLUS
from fcd.values.dates import read_moments
from fcd.values.text import name_key
from fcd_app.checking import TableCheck
from fcd_app.checking.engines import StageRunner
from fcd_app.matching.layout import Layout, Lined
from fcd_app.matching.lining_up import Sample, change_dates, line_up, own_numbers
from fcd_app.matching.sources import OWN_COLUMNS, Source, with_known_sources

_MONTH_FIRST = re.compile("(?i)^%?m.*d")


class Job:
    def __init__(
        self,
        sources: Sequence[Source],
        rules: RuleSet,
        now: datetime,
        sample: Callable[[Source], pl.DataFrame],
    ) -> None:
        """`sample` gives the `lowest` of a source's `sample_of`, if there are several sources."""
        self.sources, self.rules, self.warnings = sources, rules, list[str]()
        given = with_known_sources(rules.match or MatchSettings(), [s.name for s in sources])
        shapes = {source.name: source.input.table.shape for source in sources}
        names = {name: [column.name for column in shape.columns] for name, shape in shapes.items()}
        self._in_rules: dict[str, str] = {}
        if is_translated := any(source.plan.receiver for source in sources):
            names = {source.name: self._translated_names(source) for source in sources}
            in_result = {name_key(old): new for new, old in self._in_rules.items()}
            given = given.renamed(lambda name: in_result.get(name_key(name), name))
        lined: dict[str, Lined] = {c.source: _checked(c, names[c.source]) for c in given.columns}
        checked = set(map(name_key, terms_of(sources[0].plan.parties[0])))
        if sources[1:] and not (given.terms and len(lined) == len(sources)):
            samples = {s.name: Sample(names[s.name], sample(s)) for s in sources}
            if is_translated:  # the dictionary has lined them up
                lined = {name: lined.get(name, {}) for name in names}
            lined = line_up(samples, lined, {*checked, *map(name_key, given.names)})
            if not given.terms:
                ignored = set(map(name_key, given.ignore))
                own = [
                    name for name in own_numbers(samples, lined) if name_key(name) not in ignored
                ]
                given = replace(given, ignore=(*given.ignore, *own))
        columns = (LinedColumns(source, tuple(each.items())) for source, each in lined.items())
        self.given = replace(given, columns=tuple(columns))
        self.checks = [self._check(source, names, lined, checked, now) for source in sources]
        self.layout = self._layout(names, lined)

    def settle(self, sample: Records, total: int) -> tuple[MatchSettings, bool]:
        """Complete the settings, and tell whether the recency term's dates are month first.

        `sample` has the records with the lowest identities. No terms means that none is compared.
        """
        given = self.given
        for name in given.names:
            sample.column(name, given.place)
        if not (given.terms or given.golden.recency_term):
            changed = next(change_dates(sample), None)
            given = replace(given, golden=replace(given.golden, recency_term=changed))
        settings = given
        try:
            settings = learn_settings(sample, given, total) if total else given
        except InputError as error:
            self.warnings += [f"nothing was compared: {error}"] * (total > 1)
        if not (term := settings.golden.recency_term):
            return settings, False
        day_first, month_first = read_moments(sample.column(term), None)
        own = (r.date_format for r in self.rules.rules if name_key(term) in map(name_key, r.names))
        written = next(filter(None, own), self.rules.date_format)
        is_month_first = (
            _MONTH_FIRST.match(written) if written else month_first.count() > day_first.count()
        )
        return settings, bool(is_month_first)

    def with_settings(self, settings: MatchSettings) -> RuleSet:
        """Give the rules that repeat this run."""
        in_rules = {name_key(new): old for new, old in self._in_rules.items()}
        return replace(self.rules, match=settings.renamed(lambda n: in_rules.get(name_key(n), n)))

    def further_columns(self, tallies: Sequence[Tally]) -> list[str]:
        """Name what `entities.csv` has beside its usual columns."""
        checks = list(zip(self.checks, tallies, strict=True))
        has_failed = any(any(map(tally.failed, run.program.checks)) for run, tally in checks)
        has_surplus = any(run.program.shape.has_surplus for run in self.checks)
        return [FINDINGS] * has_failed + [SURPLUS] * has_surplus

    def report(
        self, settings: MatchSettings, tallies: Sequence[Tally], totals: Mapping[str, int]
    ) -> dict[str, Any]:
        """Give what `--json` prints. `totals` is the sum of `totals_of` over all rows and pairs."""
        warnings, sources = [], []
        for source, run, tally in zip(self.sources, self.checks, tallies, strict=True):
            table = source.input.table
            warnings += [*table.remarks, *run.program.warnings, *run.program.misnamed]
            warnings += [gap.warning for gap in run.gaps]
            remarks = list(broken_limits(run.program, tally).values())
            if deleted := len(table.deletions or ()):
                remarks.append(f"left out: {count_of(deleted, 'row')} with dq_delete")
            warnings += [f"{source.name}: {remark}" for remark in remarks]
            lined = self.layout.lined.get(source.name, {})
            own = {"name": source.name, "records": tally.records}
            sources.append(own | {"lined_up": {term: list(parts) for term, parts in lined.items()}})
        return {
            **totals,
            "sources": sources,
            "compared": [{"terms": list(t.names), "kind": t.kind.value} for t in settings.terms],
            "ignored": list(settings.ignore),
            "warnings": list(dict.fromkeys([*warnings, *self.warnings])),
        }

    def _translated_names(self, source: Source) -> list[str]:
        runner = StageRunner(source.plan, source.input.table.shape)
        naming = runner.program.sides[0].scope.naming
        for column, decoded in zip(runner.program.columns, runner.decoding.columns, strict=True):
            self._in_rules[decoded.name] = naming.name_of(column)
        return [column.name for column in runner.decoding.columns][
            : len(runner.program.shape.columns)
        ]

    def _check(
        self,
        source: Source,
        names: Mapping[str, list[str]],
        lined: Mapping[str, Lined],
        checked: set[str],
        now: datetime,
    ) -> TableCheck:
        """Check a column as its term, unless the rules name it. Another source's may be absent."""
        table, (party, *others) = source.input.table, source.plan.parties
        own = {name_key(name) for name in names[source.name]}
        terms = {
            name_key(parts[0]): term
            for term, parts in lined.get(source.name, {}).items()
            if not (parts[1:] or name_key(parts[0]) in checked or name_key(term) in own)
        }
        if terms and not source.plan.receiver:
            columns = (
                replace(c, name=terms.get(name_key(c.name), c.name)) for c in table.shape.columns
            )
            table = replace(table, shape=replace(table.shape, columns=tuple(columns)))
            own = (own - set(terms)) | set(map(name_key, terms.values()))
        every = [name for s, columns in names.items() for name in (*columns, *lined.get(s, ()))]
        absent = (self._in_rules.get(name, name) for name in every if name_key(name) not in own)
        secret = {name_key(node.text()) for node in party.rules.sensitive}
        also_secret = [
            Node(part)
            for each in lined.values()
            for term, parts in each.items()
            if any(
                name_key(name) in secret
                for other in lined.values()
                for name in (term, *other.get(term, ()))
            )
            for part in (term, *parts)
        ]
        rules = replace(
            party.rules,
            optional=(*party.rules.optional, *map(Node, absent), *also_secret),
            sensitive=(*party.rules.sensitive, *also_secret),
        )
        plan = replace(source.plan, parties=(replace(party, rules=rules), *others))
        return TableCheck(replace(source.input, table=table), plan, now=now)

    def _layout(self, names: Mapping[str, list[str]], lined: Mapping[str, Lined]) -> Layout:
        columns, repeated = {}, set[str]()
        for source, run in zip(self.sources, self.checks, strict=True):
            sent = dict(
                zip(
                    (c.key for c in run.input.table.shape.columns), names[source.name], strict=False
                )
            )
            sent = {} if run.plan.receiver else sent
            found = run.scorer.decoding.columns
            kept = len(run.program.shape.columns)
            own = [sent.get(c.key, c.name) if at < kept else c.name for at, c in enumerate(found)]
            columns[source.name] = own
            repeated |= {name_key(name) for name, c in zip(own, found, strict=True) if c.repeated}
        layout = Layout(columns, lined, frozenset(repeated))
        for name in layout.listed:
            if name_key(name) in (*OWN_COLUMNS, "dq_record", "dq_findings", "dq_surplus"):
                cause = f"the name '{name}' is FCD's own; give the term another"
                raise RuleError(cause, self.given.place)
        return layout


def _checked(given: LinedColumns, columns: Sequence[str]) -> Lined:
    lined, known = dict(given.terms), set(map(name_key, columns))
    for name in (name for parts in lined.values() for name in parts):
        if name_key(name) not in known:
            cause = f"{given.source} has no column '{name}'{suggest(name, columns)}"
            raise RuleError(cause, given.place)
    used = {name_key(name) for parts in lined.values() for name in parts}
    for term in lined:
        if name_key(term) in known - used:
            cause = f"{given.source} has a column '{term}' too; list it under another term"
            raise RuleError(cause, given.place)
    return lined
