"""`report.json` holds a report in this form. Levels, rates and ratios are percentages."""

from typing import Any, NotRequired, TypedDict

FORMAT_VERSION = 1


class Example(TypedDict):
    record: int
    row: int
    key: str | None
    value: str | None
    reason: str


class CheckReport(TypedDict):
    id: str
    dimension: str
    severity: str
    terms: list[str]
    passed: int
    failed: int
    not_applicable: int
    examples: list[Example]


class TermRatios(TypedDict):
    """ISO/IEC 25024 defines these plain ratios for one term. They are not the levels."""

    term: str
    filled: int | None
    filled_ratio: float | None
    checked: int
    right: int
    right_ratio: float | None


class RulesReport(TypedDict):
    party: str
    role: str
    name: str | None
    fingerprint: str
    completeness_weight: float
    completeness_threshold: float
    accuracy_threshold: float
    passed: int
    """So many records pass these rules alone."""


class NotRunReport(TypedDict):
    party: str
    id: str
    reason: str


class BrokenLimit(TypedDict):
    id: str
    reason: str


class LeftOut(TypedDict):
    records: int
    terms: int


class Cleaning(TypedDict):
    records: int
    """So many records have a changed cell."""
    changes: dict[str, int]
    """The changed cells are counted by their safety."""
    completeness_as_sent: float | None
    accuracy_as_sent: float | None


class Provenance(TypedDict):
    input: str
    input_sha256: str
    rules_fingerprint: str
    time: str
    engine: str
    fcd_version: str


class Report(TypedDict):
    format_version: int
    records: int
    passed: int
    quarantined: int
    completeness: float | None
    accuracy: float | None
    pass_rates: dict[str, float | None]
    """Consistency and currentness have here the share of the applied checks that passed."""
    histogram: dict[str, list[int]]
    """Each level's records are counted from 0, 10, ... 90 up to the next, and then at 100."""
    dataset: list[BrokenLimit]
    checks: list[CheckReport]
    not_run: list[NotRunReport]
    """A data contract demands these things, and no check stands for them."""
    iso25024: list[TermRatios]
    rules: list[RulesReport]
    reading: dict[str, Any]
    warnings: list[str]
    cleaning: NotRequired[Cleaning]
    """Only cleaned records have this. The other figures are then those after cleaning."""
    repairable: NotRequired[int]
    """Cleaning would mend so many of the failures that `fcd check` has found.

    Past 10,000 records, this is an estimate.
    """
    left_out: NotRequired[LeftOut]
    """An answer's report counts here what was sent, and was not asked for."""
    condition_tested: NotRequired[bool | None]
    """In an answer's report, it is null if the request has no condition."""
    provenance: Provenance
    files: NotRequired[list[str]]
    feed: NotRequired[str]
    """Only a feed's result has this and what follows."""
    sequence: NotRequired[int]
    is_snapshot: NotRequired[bool]
    is_revision: NotRequired[bool]
    removed: NotRequired[int]
    stale: NotRequired[int]
