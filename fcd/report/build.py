"""From a tally to the report."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from fcd import __version__
from fcd.checks.kind import Dimension
from fcd.report.model import (
    FORMAT_VERSION,
    CheckReport,
    Example,
    Report,
    RulesReport,
    TermRatios,
)
from fcd.rules.model import Severity
from fcd.scoring.check import Check
from fcd.scoring.program import Program, Side
from fcd.scoring.tally import Tally, mean_level


@dataclass(frozen=True)
class Run:
    """What the report says of the input and the run."""

    input: str
    input_sha256: str
    time: datetime
    engine: str = "local"
    reading: Mapping[str, str | int | None] = field(default_factory=dict)
    warnings: Sequence[str] = ()


def build_report(program: Program, tally: Tally, broken: Mapping[str, str], run: Run) -> Report:
    checks = [_check(check, tally) for check in program.checks]
    return Report(
        format_version=FORMAT_VERSION,
        records=tally.records,
        passed=tally.passed,
        quarantined=tally.quarantined,
        completeness=mean_level(tally.completeness),
        accuracy=mean_level(tally.accuracy),
        pass_rates={
            dimension.value: _pass_rate(checks, dimension)
            for dimension in (Dimension.CONSISTENCY, Dimension.CURRENTNESS)
        },
        histogram={"completeness": _bins(tally.completeness), "accuracy": _bins(tally.accuracy)},
        dataset=[{"id": limit, "reason": reason} for limit, reason in broken.items()],
        checks=checks,
        iso25024=_term_ratios(program, tally),
        rules=[_rules(side, tally) for side in program.sides],
        reading=dict(run.reading),
        warnings=[*run.warnings, *program.warnings, *doubts(program, tally)],
        provenance={
            "input": run.input,
            "input_sha256": run.input_sha256,
            "rules_fingerprint": program.plan.rules_fingerprint,
            "time": run.time.isoformat(),
            "engine": run.engine,
            "fcd_version": __version__,
        },
    )


def doubts(program: Program, tally: Tally) -> list[str]:
    """The signs that the rules do not fit the data. `--strict` makes them errors."""
    idle = [
        check.place.describe(f"the check '{check.id}' met no value")
        for check in program.checks
        if tally.records and not tally.right(check) and not tally.failed(check)
    ]
    return [*program.misnamed, *idle]


def checks_counted(checks: Sequence[CheckReport], dimension: Dimension) -> tuple[int, int]:
    """How often the checks of a dimension passed and failed, those that only warn aside."""
    counted = [c for c in checks if c["dimension"] == dimension and c["severity"] != Severity.WARN]
    return sum(check["passed"] for check in counted), sum(check["failed"] for check in counted)


def _check(check: Check, tally: Tally) -> CheckReport:
    passed, failed = tally.right(check), tally.failed(check)
    examples = [
        Example(
            record=f["record"], row=f["row"], key=f["key"], value=f["value"], reason=f["message"]
        )
        for f in tally.examples.get(check.id, [])
    ]
    return CheckReport(
        id=check.id,
        dimension=check.dimension.value,
        severity=check.severity.value,
        terms=[term.label for term in check.terms],
        passed=passed,
        failed=failed,
        not_applicable=tally.records - passed - failed,
        examples=examples,
    )


def _rules(side: Side, tally: Tally) -> RulesReport:
    rules = side.party.rules
    return RulesReport(
        party=side.party.name,
        role=side.party.role.value,
        name=rules.name,
        fingerprint=rules.fingerprint,
        completeness_weight=rules.completeness_weight,
        completeness_threshold=rules.completeness_threshold,
        accuracy_threshold=rules.accuracy_threshold,
        passed=tally.counts[side.passed],
    )


def _term_ratios(program: Program, tally: Tally) -> list[TermRatios]:
    def blank(label: str) -> TermRatios:
        return TermRatios(
            term=label, filled=None, filled_ratio=None, checked=0, right=0, right_ratio=None
        )

    ratios: dict[Hashable, TermRatios] = {}
    for index, term in enumerate(program.shown.terms):
        entry = ratios.setdefault(frozenset([term.identity]), blank(term.label))
        entry["filled"] = filled = tally.counts[f"term filled {index}"]
        entry["filled_ratio"] = _percent(filled, tally.records)
    for index, (check, *_) in enumerate(program.shown.by_term(Dimension.ACCURACY)):
        entry = ratios.setdefault(check.identity, blank(check.label))
        entry["checked"] = tally.counts[f"term checked {index}"]
        entry["right"] = tally.counts[f"term right {index}"]
        entry["right_ratio"] = _percent(entry["right"], entry["checked"])
    return list(ratios.values())


def _pass_rate(checks: Sequence[CheckReport], dimension: Dimension) -> float | None:
    passed, failed = checks_counted(checks, dimension)
    return _percent(passed, passed + failed)


def _bins(levels: Counter[float]) -> list[int]:
    bins = [0] * 11
    for level, records in levels.items():
        bins[int(level // 10)] += records
    return bins


def _percent(part: int, whole: int) -> float | None:
    return 100 * part / whole if whole else None
