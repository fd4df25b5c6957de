"""A tally counts scored records. Those of batches add up to the whole's, and ratios come last."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from operator import itemgetter
from typing import Any, Protocol

import polars as pl

from fcd.checks.kind import Dimension
from fcd.cleaning.columns import SAFETY, Safety, beside
from fcd.scoring.changes import AS_SENT, is_changed
from fcd.scoring.check import Check
from fcd.scoring.program import Program
from fcd.tables.table import ACCURACY, COMPLETENESS, OFFSET, PASSED, RECORD, Column
from fcd.values.stacking import PLACE
from fcd.values.text import FEW_VALUES

EXAMPLES_PER_CHECK = 5
CHANGED_RECORDS = "changed records"
_PARTS_OF_A_LEVEL = 10**6  # counters are whole numbers
_EXACT_DECIMALS = 11
_COVERED = "covered terms"


class _HasId(Protocol):
    """A check is counted by its id, which its outline in a report has too."""

    @property
    def id(self) -> str: ...


@dataclass
class Tally:
    counts: Counter[str] = field(default_factory=Counter)
    """The counts go by the names that `counters` gives."""
    completeness: Counter[float] = field(default_factory=Counter)
    """So many records have each level. There are few levels, and their sum stays exact."""
    accuracy: Counter[float] = field(default_factory=Counter)
    examples: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    """Each check's id maps to its first findings."""
    failing_samples: list[pl.DataFrame] = field(default_factory=list)
    """These records are kept to see how much cleaning would mend."""

    @property
    def records(self) -> int:
        return self.counts["records"]

    @property
    def passed(self) -> int:
        return self.counts[PASSED]

    @property
    def quarantined(self) -> int:
        return self.records - self.passed

    def failed(self, check: _HasId) -> int:
        return self.counts[f"applied {check.id}"] - self.counts[f"right {check.id}"]

    def right(self, check: _HasId) -> int:
        return self.counts[f"right {check.id}"]

    def level_as_sent(self, level: str) -> float | None:
        """Give the mean of a level before cleaning."""
        records = self.counts[f"{AS_SENT[level]} records"]
        return self.counts[AS_SENT[level]] / _PARTS_OF_A_LEVEL / records if records else None

    def wants_examples(self, check: Check) -> bool:
        return len(self.examples.get(check.id, ())) < EXAMPLES_PER_CHECK

    def add(self, other: "Tally") -> None:
        """Take in the counts of other records."""
        self.counts.update(other.counts)
        self.completeness.update(other.completeness)
        self.accuracy.update(other.accuracy)
        self.failing_samples += other.failing_samples

    def merged(self, other: "Tally") -> "Tally":
        """Take in another tally's counts and examples, wherever its records stand."""
        self.add(other)
        for check, theirs in other.examples.items():
            both = sorted([*self.examples.get(check, ()), *theirs], key=itemgetter(RECORD))
            self.examples[check] = both[:EXAMPLES_PER_CHECK]
        return self

    def add_examples(self, findings: pl.DataFrame) -> None:
        """Take the first of these findings, which follow those taken so far."""
        if findings.height > EXAMPLES_PER_CHECK:
            findings = findings.filter(pl.int_range(pl.len()).over("check") < EXAMPLES_PER_CHECK)
        for finding in findings.to_dicts():
            examples = self.examples.setdefault(finding["check"], [])
            if len(examples) < EXAMPLES_PER_CHECK:
                examples.append(finding)


def all_right(checks: Sequence[Check]) -> pl.Expr:
    """Tell whether a term passed all of these checks. Give null if none applied."""
    outcomes = [pl.col(check.column) for check in checks]
    return pl.min_horizontal(outcomes) if outcomes[1:] else outcomes[0]


def how_many(conditions: Iterable[pl.Expr]) -> pl.Expr:
    """Count for each record how many of the conditions hold."""
    return sum_where([(condition, 1) for condition in conditions])


def sum_where(amounts: Sequence[tuple[pl.Expr, int]]) -> pl.Expr:
    """Add up for each record the amounts whose condition holds.

    A third of the time of `sum_horizontal`, which casts bit by bit and then widens to 64 bits.
    """
    if len(amounts) > 1:  # by halves, since a chain of thousands would overflow Polars' stack
        half = len(amounts) // 2
        return sum_where(amounts[:half]) + sum_where(amounts[half:])
    nothing = pl.lit(0, pl.Int32)
    if not amounts:
        return nothing
    condition, amount = amounts[0]
    return pl.when(condition).then(pl.lit(amount, pl.Int32)).otherwise(nothing)


def ratio(part: pl.Expr, whole: pl.Expr) -> pl.Expr:
    """Divide and round, since Polars may multiply by an inverse and make 700 / 7 less than 100."""
    return (part / whole).round(_EXACT_DECIMALS)


def counters(program: Program) -> list[str]:
    """Name what a tally counts, in order."""
    return list(_counts(program))


def _counts(program: Program) -> dict[str, pl.Expr | None]:
    """Give each counter's expression. A term that the program's `presence` covers has none."""
    counts: dict[str, pl.Expr | None] = {"records": pl.len(), PASSED: pl.col(PASSED).sum()}
    for side in program.sides:
        counts[side.passed] = pl.col(side.passed).sum()
    for check in program.checks:
        counts[f"applied {check.id}"] = pl.col(check.column).count()
        counts[f"right {check.id}"] = pl.col(check.column).sum()
    presence = program.presence[program.shown]
    for index, term in enumerate(program.shown.terms):
        is_covered = presence is not None and index in presence.places
        counts[f"term filled {index}"] = None if is_covered else term.present.sum()
    for index, checks in enumerate(program.shown.by_term(Dimension.ACCURACY)):
        counts[f"term checked {index}"] = all_right(checks).count()
        counts[f"term right {index}"] = all_right(checks).sum()
    return counts | (_cleaning_counts(program.cleaner.rules) if program.cleaner else {})


def _cleaning_counts(columns: Collection[Column]) -> dict[str, pl.Expr]:
    counts = {CHANGED_RECORDS: pl.any_horizontal(False, *map(is_changed, columns)).sum()}
    for safety in Safety:
        cells = (pl.col(beside(column, SAFETY)) == safety.value for column in columns)
        counts[f"changed {safety}"] = sum((each.sum() for each in cells), pl.lit(0, pl.Int64))
    for level in AS_SENT.values():
        counts[f"{level} records"] = pl.col(level).count()
        counts[level] = (pl.col(level) * _PARTS_OF_A_LEVEL).round().cast(pl.Int64).sum()
    return counts


def _aggregates(program: Program) -> dict[str, pl.Expr]:
    counts = {name: count for name, count in _counts(program).items() if count is not None}
    if presence := program.presence[program.shown]:
        places = presence.filled.explode(empty_as_null=False).drop_nulls().alias(PLACE)
        counts[_COVERED] = places.value_counts().implode()
    return counts


def _counted(totals: dict[str, Any]) -> Counter[str]:
    covered = {f"term filled {each[PLACE]}": each["count"] for each in totals.pop(_COVERED, ())}
    return Counter(totals | covered)


def tally_of(program: Program, scored: pl.DataFrame) -> Tally:
    counted = program.run(
        "tally", lambda frame: program.steps.select(frame, _aggregates(program)), scored
    )
    counts = _counted(counted.row(0, named=True))
    return Tally(counts, _levels(scored[COMPLETENESS]), _levels(scored[ACCURACY]))


def counts_by_message(
    program: Program, scored: pl.DataFrame, names: Sequence[str]
) -> list[tuple[int, ...]]:
    """Give the `counters`, which have these names, for each message of a batch of several."""

    def build(frame: pl.LazyFrame) -> pl.LazyFrame:
        counts = _aggregates(program)
        records = program.steps.provide(frame, counts.values())
        return records.group_by(OFFSET, maintain_order=True).agg(**counts).drop(OFFSET)

    counted = program.run("tallies", build, scored)
    if _COVERED not in counted:
        return counted.rows()
    return list(map(itemgetter(*names), map(_counted, counted.to_dicts())))


def mean_level(levels: Counter[float]) -> float | None:
    records = levels.total()
    return math.fsum(level * n for level, n in levels.items()) / records if records else None


def _levels(levels: pl.Series) -> Counter[float]:
    if len(levels) <= FEW_VALUES:
        return Counter(level for level in levels.to_list() if level is not None)
    return Counter(dict(levels.drop_nulls().value_counts().iter_rows()))
