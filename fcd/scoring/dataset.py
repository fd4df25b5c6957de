"""The limits on a data set as a whole."""

from collections.abc import Iterator
from fractions import Fraction

from fcd.errors import count_of, suggest
from fcd.scoring.program import Program, Side
from fcd.scoring.tally import Tally


def broken_limits(
    program: Program, tally: Tally, deleted: int = 0, is_part: bool = False
) -> dict[str, str]:
    """The id and the reason of every limit that some party's rules find broken.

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
