"""A finding is a row for one failed check of one record. It says where, which value and why."""

from collections.abc import Callable, Iterable, Mapping, Sequence

import polars as pl

from fcd.checks.kind import Dimension
from fcd.checks.parameters import PARAMETERS, Parameters
from fcd.rules.model import Severity, number_text
from fcd.scoring.check import Check
from fcd.scoring.program import Program
from fcd.scoring.rulings import DISCARD_FINDING, DISCARDED
from fcd.scoring.sensitive import MASK, shown
from fcd.tables.queries import evaluate
from fcd.tables.table import COMPLETENESS, PASSED, RECORD, ROW, SURPLUS
from fcd.values.text import map_distinct

TOO_INCOMPLETE = "completeness.threshold"

SCHEMA = pl.Schema(
    {
        ROW: pl.Int64(),
        RECORD: pl.Int64(),
        "key": pl.String(),
        "column": pl.String(),
        "value": pl.String(),
        "check": pl.String(),
        "severity": pl.String(),
        "message": pl.String(),
    }
)
"""These are the columns of findings as they are shown."""
NO_FINDINGS = pl.DataFrame(schema=SCHEMA)

AS_DATA = pl.Schema(
    {name: dtype for name, dtype in SCHEMA.items() if name != "message"}
    | {"reason": pl.String(), PARAMETERS: pl.String()}
)
"""Findings are stored so. Only `parameters` speak of other records; a `reason` never does."""
_NONE_AS_DATA = pl.DataFrame(schema=AS_DATA)


def worded(findings: pl.DataFrame) -> pl.DataFrame:
    """Put each finding's reason and parameters into one sentence, its `message`."""
    message, parameters = findings["reason"], findings[PARAMETERS]
    if parameters.count():
        clauses = map_distinct(parameters, lambda text: Parameters.of(text).clause, pl.String())
        message += clauses.fill_null("")
    others = (column for column in findings if column.name not in ("reason", PARAMETERS))
    return pl.DataFrame([*others, message.alias("message")])


def with_parameters(
    findings: pl.DataFrame, edit: Callable[[Parameters], Parameters], column: str = PARAMETERS
) -> pl.DataFrame:
    if not findings[column].count():
        return findings
    edited = map_distinct(findings[column], lambda t: edit(Parameters.of(t)).to_json(), pl.String())
    return findings.with_columns(edited.alias(column))


def findings_of(
    program: Program, scored: pl.DataFrame, checks: Iterable[Check], limit: int | None = None
) -> pl.DataFrame:
    """Give the findings of these checks in record order, at most `limit` of each."""
    return worded(_in_order([_of_check(program, scored, check, limit) for check in checks]))


def _of_check(
    program: Program, scored: pl.DataFrame, check: Check, limit: int | None
) -> pl.DataFrame:
    def build(records: pl.LazyFrame) -> pl.LazyFrame:
        described = {
            **_failing_cell(program, check),
            "check": pl.lit(check.id),
            "severity": pl.lit(check.severity.value),
            "reason": check.reason,
            PARAMETERS: _parameters(program, check),
        }
        columns = _columns(program, described)
        needed = program.steps.narrowed(records, [*columns.values(), pl.col(check.column)])
        failing = needed.filter(~pl.col(check.column))
        return program.steps.select(failing if limit is None else failing.head(limit), columns)

    return program.run((check, limit), build, scored)


def _failing_cell(program: Program, check: Check) -> dict[str, pl.Expr]:
    if check.culprit is None:
        surplus = pl.lit(MASK) if program.sensitive else pl.col(SURPLUS)
        value = shown(program, check.terms, is_failing=True) if check.terms else surplus
        return {"column": pl.lit(check.label or None, pl.String), "value": value}
    culprit = check.culprit
    values = pl.concat_list(shown(program, [term], is_failing=True) for term in check.reads)
    labels = pl.lit(pl.Series([term.label for term in check.reads]))
    return {"column": labels.gather(culprit), "value": values.list.get(culprit)}


def all_findings(
    program: Program, scored: pl.DataFrame, failing: Sequence[Check], broken: Mapping[str, str]
) -> pl.DataFrame:
    """Give as data all that is held against the records: checks, levels and dataset limits."""
    records = scored.lazy()
    others = [_of_no_term(program, records, limit, pl.lit(why)) for limit, why in broken.items()]
    if DISCARDED in scored.columns:
        reason = pl.lit("a steward has discarded this record")
        others.append(_of_no_term(program, records.filter(DISCARDED), DISCARD_FINDING, reason))
    checks = [_of_check(program, scored, check, None) for check in failing]
    return _in_order([*checks, *map(evaluate, [*_too_incomplete(program, scored), *others])])


def _too_incomplete(program: Program, scored: pl.DataFrame) -> list[pl.LazyFrame]:
    """Find the records that empty optional terms hold back, although no check failed."""
    thresholds = {
        side.view.completeness: side.party.rules.completeness_threshold for side in program.sides
    }
    shown = max(thresholds.get(COMPLETENESS, 0), program.plan.min_completeness or 0)
    thresholds[COMPLETENESS] = shown
    reasons = [
        pl.when(pl.col(level) < threshold).then(
            pl.lit(f"too few terms are filled for a completeness of {number_text(threshold)}")
        )
        for level, threshold in thresholds.items()
        if threshold
    ]
    if not reasons:
        return []
    required = [c for group in program.shown.by_term(Dimension.COMPLETENESS) for c in group]
    explained = pl.any_horizontal(PASSED, *(check.failed for check in required))
    held = scored.lazy().filter(~explained, pl.coalesce(reasons).is_not_null())
    return [_of_no_term(program, held, TOO_INCOMPLETE, pl.coalesce(reasons))]


def _of_no_term(
    program: Program, records: pl.LazyFrame, check_id: str, reason: pl.Expr
) -> pl.LazyFrame:
    described = {
        "column": pl.lit(None, pl.String),
        "value": pl.lit(None, pl.String),
        "check": pl.lit(check_id),
        "severity": pl.lit(Severity.BLOCK.value),
        "reason": reason,
        PARAMETERS: pl.lit(None, pl.String),
    }
    return program.steps.select(records, _columns(program, described))


def _columns(program: Program, described: Mapping[str, pl.Expr]) -> dict[str, pl.Expr]:
    key = shown(program, program.key) if program.key else pl.lit(None, pl.String)
    return {ROW: pl.col(ROW), RECORD: pl.col(RECORD), "key": key, **described}


def _in_order(parts: Sequence[pl.DataFrame]) -> pl.DataFrame:
    if len(parts) < 2:
        return parts[0] if parts else _NONE_AS_DATA
    return pl.concat(parts).sort(RECORD, maintain_order=True)


def _parameters(program: Program, check: Check) -> pl.Expr:
    """Give the check's parameters, unless they speak of withheld records or a sensitive value."""
    is_secret = program.for_receiver and program.plan.withhold
    is_secret |= not check.grouping and any(map(program.is_sensitive, check.reads))
    return pl.lit(None, pl.String) if check.parameters is None or is_secret else check.parameters
