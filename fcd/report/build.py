"""An outline and a tally make a report, and the report gives a RES message its closing parts."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from fcd.checks.kind import Dimension
from fcd.cleaning.columns import Safety
from fcd.messages.model import Message, QualityEvent, Verdict
from fcd.report.model import (
    FORMAT_VERSION,
    CheckReport,
    Cleaning,
    Example,
    Report,
    RulesReport,
    TermRatios,
)
from fcd.report.outline import CheckOutline, ReportOutline, RulesOutline, TermOutline
from fcd.rules.model import Severity
from fcd.scoring.tally import CHANGED_RECORDS, Tally, mean_level
from fcd.tables.table import ACCURACY, COMPLETENESS
from fcd.values.formulas import FORMULA_CHECK

_METHODS = {
    Dimension.ACCURACY: "mean over records of the share of checked terms that pass all checks",
    Dimension.COMPLETENESS: "mean over records of the weighted share of terms that are filled",
}


@dataclass(frozen=True)
class RunFacts:
    """The run's facts are what the report repeats about the input and the run."""

    input: str
    input_sha256: str
    time: datetime
    engine: str = "local"
    reading: Mapping[str, Any] = field(default_factory=dict)
    warnings: Sequence[str] = ()
    is_excerpt: bool = False
    """The records are a chosen few, which say nothing of how well the rules fit the data."""


def build_report(
    outline: ReportOutline, tally: Tally, broken: Mapping[str, str], run: RunFacts
) -> Report:
    # Like `record.shape`, the check that no rule asks for is listed only where a record fails it.
    listed = (each for each in outline.checks if each.id != FORMULA_CHECK or tally.failed(each))
    checks = [_check(check, tally) for check in listed]
    report = Report(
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
        not_run=[
            {"party": rule.party, "id": rule.id, "reason": rule.reason} for rule in outline.not_run
        ],
        iso25024=[_term_ratios(term, tally) for term in outline.terms],
        rules=[_rules(rules, tally) for rules in outline.rules],
        reading=dict(run.reading),
        warnings=[
            *run.warnings,
            *outline.warnings,
            *([] if run.is_excerpt else doubts(outline, tally)),
        ],
        provenance={
            "input": run.input,
            "input_sha256": run.input_sha256,
            "rules_fingerprint": outline.rules_fingerprint,
            "time": run.time.isoformat(),
            "engine": run.engine,
            "fcd_version": outline.fcd_version,
        },
    )
    if outline.cleans:
        report["cleaning"] = Cleaning(
            records=tally.counts[CHANGED_RECORDS],
            changes={safety.value: tally.counts[f"changed {safety}"] for safety in Safety},
            completeness_as_sent=tally.level_as_sent(COMPLETENESS),
            accuracy_as_sent=tally.level_as_sent(ACCURACY),
        )
    return report


def doubts(outline: ReportOutline, tally: Tally) -> list[str]:
    """List the signs that the rules do not fit or cannot run. `--strict` makes them errors."""
    idle = [
        check.if_idle
        for check in outline.checks
        if check.if_idle and tally.records and not tally.right(check) and not tally.failed(check)
    ]
    return [
        *(outline.misnamed if tally.records else ()),
        *idle,
        *(rule.warning for rule in outline.not_run),
    ]


def checks_counted(checks: Sequence[CheckReport], dimension: Dimension) -> tuple[int, int]:
    """Count how often a dimension's checks passed and failed, without those that only warn."""
    counted = [c for c in checks if c["dimension"] == dimension and c["severity"] != Severity.WARN]
    return sum(check["passed"] for check in counted), sum(check["failed"] for check in counted)


def _check(check: CheckOutline, tally: Tally) -> CheckReport:
    passed, failed = tally.right(check), tally.failed(check)
    examples = [
        Example(
            record=f["record"], row=f["row"], key=f["key"], value=f["value"], reason=f["message"]
        )
        for f in tally.examples.get(check.id, [])
    ]
    return CheckReport(
        id=check.id,
        dimension=check.dimension,
        severity=check.severity,
        terms=list(check.terms),
        passed=passed,
        failed=failed,
        not_applicable=tally.records - passed - failed,
        examples=examples,
    )


def _rules(rules: RulesOutline, tally: Tally) -> RulesReport:
    return RulesReport(
        party=rules.party,
        role=rules.role,
        name=rules.name,
        fingerprint=rules.fingerprint,
        completeness_weight=rules.completeness_weight,
        completeness_threshold=rules.completeness_threshold,
        accuracy_threshold=rules.accuracy_threshold,
        passed=tally.counts[rules.counter],
    )


def _term_ratios(term: TermOutline, tally: Tally) -> TermRatios:
    filled = None if term.filled is None else tally.counts[f"term filled {term.filled}"]
    checked = right = 0
    if term.checked is not None:
        checked = tally.counts[f"term checked {term.checked}"]
        right = tally.counts[f"term right {term.checked}"]
    return TermRatios(
        term=term.label,
        filled=filled,
        filled_ratio=None if filled is None else _percent(filled, tally.records),
        checked=checked,
        right=right,
        right_ratio=_percent(right, checked),
    )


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


def with_statements(message: Message, report: Report, organization: str | None) -> Message:
    """Give the message the report's levels and verdict, and one more event for each level."""
    stated = statements(report, organization)
    for events in ("accuracy_events", "completeness_events"):
        stated[events] = (*getattr(message, events), *stated[events])
    return replace(message, **stated)


def statements(report: Report, organization: str | None) -> dict[str, Any]:
    """Give the fields of a message that state a report."""

    def event(dimension: Dimension) -> QualityEvent:
        passed, failed = checks_counted(report["checks"], dimension)
        return QualityEvent(
            "measure",
            datetime.fromisoformat(report["provenance"]["time"]),
            organization,
            _METHODS[dimension],
            rule_set=", ".join(each["name"] or each["party"] for each in report["rules"]),
            rule_set_version=report["provenance"]["rules_fingerprint"],
            records=sum(report["histogram"][dimension]),
            checks_passed=passed,
            checks_failed=failed,
        )

    verdict = Verdict(report["records"], report["passed"], report["quarantined"])
    if left := report.get("left_out"):
        verdict = replace(verdict, left_out_records=left["records"], left_out_terms=left["terms"])
    return {
        "completeness": report["completeness"],
        "accuracy": report["accuracy"],
        "verdict": verdict,
        "accuracy_events": (event(Dimension.ACCURACY),),
        "completeness_events": (event(Dimension.COMPLETENESS),),
    }
