"""A draft holds the learnt rules while they are tried, and writes them as a rule file."""

import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from fcd.errors import count_of, some_of
from fcd.learning.groups import Vote
from fcd.learning.study import LearntFix, Study, sql_among
from fcd.profiling.rule_file import comment
from fcd.report.wording import visible
from fcd.rules.yaml_writing import write_yaml_item
from fcd.tables.table import Column

_LONGEST_LINE = 92


@dataclass
class Draft:
    study: Study
    records: Sequence[int]
    """These are the examples' numbers in the table."""
    scale: float
    """The table has so many times the sample's records."""
    head: dict[str, Any]
    checks: dict[Column, dict[str, Any]]
    votes: list[Vote]
    notes: list[str] = field(default_factory=list)
    changes: Counter[str] = field(default_factory=Counter)
    """In the last trial, each rule changed so many cells."""
    mended: dict[str, list[int]] = field(default_factory=dict)
    """In the last trial, each rule had a part in mending these examples."""

    def id_of(self, vote: Vote) -> str:
        is_first = vote is next(each for each in self.votes if each.column == vote.column)
        name = vote.column.name.strip()
        return name if is_first else f"{name} by {' + '.join(c.name.strip() for c in vote.by)}"

    def text(self) -> str:
        lines = [line for note in self.notes for line in comment(note)]
        lines += [write_yaml_item(value, key=key) for key, value in self.head.items()]
        entries = [[*self._fixes(f.column, [f], {})] for f in self.study.fixes if f.joins]
        for column, checks in self.checks.items():
            own = [fix for fix in self.study.fixes if fix.column == column and not fix.joins]
            entry = [*self._fixes(column, own, checks)] if own or checks else []
            for vote in (each for each in self.votes if each.column == column):
                entry += self._vote(vote)
            entries += [entry] if entry else []
        lines.append("rules:" if entries else "rules: []")
        for entry in entries:
            lines += ["", textwrap.indent("\n".join(entry), "  ")]
        return "\n".join(lines) + "\n"

    def _fixes(
        self, column: Column, fixes: Sequence[LearntFix], checks: dict[str, Any]
    ) -> Iterator[str]:
        for key in checks:
            yield from self._evidence(f"{column.name.strip()}.{key}", f"Cleaning by '{key}'")
        yield write_yaml_item({"term": column.name, **checks}, is_block=bool(fixes))
        yield from ["  fix:"] if fixes else []
        for fix in fixes:
            numbers = list(fix.examples)
            shown = [
                ', as "{}" to "{}"'.format(*(visible(text, 30) for text in pair))
                for pair in list(fix.examples.values())[:1]
                if not fix.joins and self.study.may_quote(column, pair)
            ]
            about = "about " if self.scale > 1 else ""
            cells = count_of(round(fix.changes * self.scale), "cell")
            seen = f"{self._seen(numbers)}{''.join(shown)}"
            yield from comment(f"{fix.purpose}. {seen}. Changes {about}{cells}.", "  ")
            for document in (fix.document, *fix.further):
                yield textwrap.indent(_item(document), "  ")

    def _vote(self, vote: Vote) -> Iterator[str]:
        name = self.id_of(vote)
        entry: dict[str, Any] = {"term": vote.column.name}
        entry |= {} if name == vote.column.name.strip() else {"id": name}
        entry["determined_by"] = [each.name for each in vote.by]
        entry |= {"trust": vote.trust} if vote.trust else {}
        what = "The trusted records' majority" if vote.trust else "The majority"
        yield from self._evidence(f"{name}.determined_by", f"{what}, with --suggestions,")
        if vote.left_out:
            entry["when"] = sql_among(vote.by[0], vote.left_out, negated=True)
            yield from comment("The groups that are left out have a wrong or doubtful majority.")
        yield write_yaml_item(entry)

    def _evidence(self, rule: str, what: str) -> list[str]:
        if not self.changes[rule]:
            return []
        cells = count_of(self.changes[rule], "cell")
        return comment(f"{what} changes {cells}. {self._seen(self.mended.get(rule, []))}.")

    def _seen(self, numbers: Sequence[int]) -> str:
        if not numbers:
            return "No example speaks against it, and others show such mistakes"
        records = some_of([str(self.records[number]) for number in numbers], 3)
        return f"Seen in {count_of(len(numbers), 'example')} (dq_record {records})"


def _item(fix: dict[str, Any]) -> str:
    """Write a fix. A long map breaks its lines between its pairs, and not inside them."""
    if "\n" not in (written := write_yaml_item(fix)) or list(fix) != ["map"]:
        return written
    lines = ["- map: {"]
    for was, now in fix["map"].items():
        pair = write_yaml_item({was: now}, key="").removeprefix(": {").removesuffix("}")
        if len(lines) == 1 or len(lines[-1]) + len(pair) > _LONGEST_LINE:
            lines.append("   ")
        lines[-1] += f" {pair},"
    return "\n".join([*lines, "  }"])
