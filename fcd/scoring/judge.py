"""Each record gets its verdict from its checks and levels, and the data set from its limits."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import cache

import polars as pl

from fcd.checks.kind import Dimension
from fcd.errors import count_of, suggest
from fcd.rules.model import Severity
from fcd.scoring.check import Check
from fcd.scoring.program import Program, Side
from fcd.scoring.rulings import ADMITTED, DISCARD_FINDING, DISCARDED
from fcd.scoring.tally import Tally, sum_where
from fcd.tables.queries import add_columns
from fcd.tables.table import ACCURACY, COMPLETENESS, FINDINGS, PASSED, nulls
from fcd.values.text import FEW_VALUES

_CHECKS_IN_A_MASK = 16


def judge(program: Program, frame: pl.LazyFrame, broken: Sequence[str] = ()) -> pl.LazyFrame:
    """Add each party's verdict, the common one, and the ids of the failed checks.

    `broken` holds the ids of the dataset limits that the table breaks.
    """
    frame = program.with_checks(frame, [Dimension.STRUCTURE])
    frame = add_columns(frame, {side.passed: _passes(side) for side in program.sides})
    plan = program.plan
    passed = pl.all_horizontal(
        not broken,
        *(side.passed for side in program.sides),
        _reaches(COMPLETENESS, plan.min_completeness or 0),
        _reaches(ACCURACY, plan.min_accuracy or 0),
    )
    starts = range(0, len(program.checks), _CHECKS_IN_A_MASK)
    failed = [_failed_ids(program.checks[start : start + _CHECKS_IN_A_MASK]) for start in starts]
    if ADMITTED in frame.collect_schema():
        passed |= pl.col(ADMITTED)
    if DISCARDED in frame.collect_schema():
        passed &= ~pl.col(DISCARDED)
        failed.append(pl.when(DISCARDED).then(pl.lit(DISCARD_FINDING)))
    parts = [*failed, *map(pl.lit, broken)] or [pl.lit("")]
    findings = pl.concat_str(parts, separator="; ", ignore_nulls=True) if parts[1:] else parts[0]
    return add_columns(frame, {PASSED: passed, FINDINGS: findings.fill_null("")})


def _failed_ids(checks: Sequence[Check]) -> pl.Expr:
    """List the ids of the failed checks. Each of the few combinations is spelt only once."""
    bits = [(check.failed, 1 << bit) for bit, check in enumerate(checks)]

    @cache
    def ids_in(mask: int) -> str | None:
        return "; ".join(check.id for bit, check in enumerate(checks) if mask >> bit & 1) or None

    def spell(masks: pl.Series) -> pl.Series:
        if len(masks) <= FEW_VALUES:
            return pl.Series([ids_in(mask) for mask in masks.to_list()], dtype=pl.String)
        found = masks.unique().sort()
        texts = pl.Series(list(map(ids_in, found)), dtype=pl.String)
        return nulls("", pl.String(), found[-1] + 1).scatter(found, texts).gather(masks)

    return sum_where(bits).map_batches(spell, pl.String, is_elementwise=True)


def _passes(side: Side) -> pl.Expr:
    rules, view = side.party.rules, side.view
    return pl.all_horizontal(
        _reaches(view.completeness, rules.completeness_threshold),
        _reaches(view.accuracy, rules.accuracy_threshold),
        *(~check.failed for check in view.checks if check.severity is Severity.BLOCK),
    )


def _reaches(level: str, threshold: float) -> pl.Expr:
    """Tell whether a level reaches its threshold. A record without the level is not held back."""
    return (pl.col(level) >= threshold).fill_null(True)


def broken_limits(
    program: Program, tally: Tally, deleted: int = 0, is_part: bool = False
) -> dict[str, str]:
    """Give the id and the reason of every limit that some party's rules find broken.

    Deletions count toward `min_records`: a delta of nothing else is no empty data set. A part
    of the data set that the rules describe needs only one record.
    """
    broken: dict[str, str] = {}
    for side in program.sides:
        for key, reason in _broken_for(side, tally, deleted, is_part):
            broken.setdefault(f"dataset.{key}", reason)
    return broken


def allowed(limit: str, records: int) -> Fraction:
    """Tell how many of the records a limit allows. It is a share (`10%`) or a count (`25`)."""
    return Fraction(limit[:-1].strip()) * records / 100 if limit.endswith("%") else Fraction(limit)


def _broken_for(side: Side, tally: Tally, deleted: int, is_part: bool) -> Iterator[tuple[str, str]]:
    limits, records = side.party.rules.dataset, tally.records
    if records + deleted < (least := min(limits.min_records, 1) if is_part else limits.min_records):
        found = count_of(records, "record") if records else "no records"
        found += f" and {count_of(deleted, 'deletion')}" if deleted else ""
        yield "min_records", f"the data set has {found}, but needs at least {least:,}"
    if limits.max_records is not None and records > limits.max_records:
        found = count_of(records, "record")
        yield "max_records", f"the data set has {found}, but may have {limits.max_records:,}"

    names = side.scope.names
    present = set(map(side.scope.naming.key, names))
    absent = [name for name in limits.columns if side.scope.naming.key(name) not in present]
    if absent and (records or not deleted):  # deletions need only their key
        causes = [f"the column '{name}' is absent{suggest(name, names)}" for name in absent]
        yield "columns", ". ".join(causes)

    held, most = records - tally.counts[side.passed], limits.max_quarantined
    if held > allowed(most, records):
        failed = f"{held:,} of {records:,} records" if records > 1 else "the only record"
        yield "max_quarantined", f"{failed} failed; the limit is {most}"

    if causes := list(_failed_too_often(side, tally)):
        yield "max_failed", ". ".join(causes)


def _failed_too_often(side: Side, tally: Tally) -> Iterator[str]:
    for check in side.view.checks:
        if not (limit := check.max_failed) or not (failed := tally.failed(check)):
            continue
        most, is_exclusive = allowed(limit.removeprefix("<"), tally.records), limit[0] == "<"
        if failed > most or (is_exclusive and failed == most):
            found = f"{failed:,} of {count_of(tally.records, 'record')} failed {check.id}"
            yield f"{found}; the limit is {limit.replace('<', 'less than ')}"
