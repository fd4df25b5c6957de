"""A report as the closing parts of a RES message."""

from dataclasses import replace
from datetime import datetime
from typing import Any

from fcd.checks.kind import Dimension
from fcd.messages.model import Message, QualityEvent, Verdict
from fcd.report.build import checks_counted
from fcd.report.model import Report

_METHODS = {
    Dimension.ACCURACY: "mean over records of the share of checked terms that pass all checks",
    Dimension.COMPLETENESS: "mean over records of the weighted share of terms that are filled",
}


def with_statements(message: Message, report: Report, organization: str | None) -> Message:
    """The message with the report's levels and verdict, and one more event for each level."""
    stated = statements(report, organization)
    for events in ("accuracy_events", "completeness_events"):
        stated[events] = (*getattr(message, events), *stated[events])
    return replace(message, **stated)


def statements(report: Report, organization: str | None) -> dict[str, Any]:
    """The fields of a message that state a report."""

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
