"""The limits on a data set as a whole."""

from collections.abc import Iterator
from fractions import Fraction

from fcd.errors import count_of, suggest
from fcd.scoring.program import Program, Side
from fcd.scoring.tally import Tally


def broken_limits(program: Program, tally: Tally) -> dict[str, str]:
    """The id and the reason of every limit that some party's rules find broken."""
    broken: dict[str, str] = {}
    for side in program.sides:
        for key, reason in _broken_for(side, tally):
            broken.setdefault(f"dataset.{key}", reason)
    return broken


def _broken_for(side: Side, tally: Tally) -> Iterator[tuple[str, str]]:
    limits, records = side.party.rules.dataset, tally.records
    if records < limits.min_records:
        found = count_of(records, "record") if records else "no records"
        yield "min_records", f"the data set has {found}, but needs at least {limits.min_records:,}"
    if limits.max_records is not None and records > limits.max_records:
        found = count_of(records, "record")
        yield "max_records", f"the data set has {found}, but may have {limits.max_records:,}"

    names = side.scope.names
    present = set(map(side.scope.naming.key, names))
    absent = [name for name in limits.columns if side.scope.naming.key(name) not in present]
    if absent:
        causes = [f"the column '{name}' is absent{suggest(name, names)}" for name in absent]
        yield "columns", ". ".join(causes)

    held, most = records - tally.counts[side.passed], limits.max_quarantined
    allowed = Fraction(most[:-1].strip()) * records / 100 if most.endswith("%") else int(most)
    if held > allowed:
        failed = f"{held:,} of {records:,} records" if records > 1 else "the only record"
        yield "max_quarantined", f"{failed} failed; the limit is {most}"
