"""A source is one input. Its records are checked, and each value gets its state."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath

import polars as pl

from fcd.errors import NOWHERE, InputError, RuleError, some_of, suggest
from fcd.expressions.terms import Term
from fcd.rules.match import MatchSettings
from fcd.rules.model import Party, Role, RuleSet, Severity
from fcd.scoring.check import SHAPE_CHECK, Check
from fcd.scoring.plan import Plan
from fcd.scoring.program import Program, verify
from fcd.scoring.scorer import ScoredBatch
from fcd.scoring.sensitive import is_secret
from fcd.tables.table import FINDINGS, PASSED, RECORD, SURPLUS, Column, Table
from fcd.values.formulas import is_held_for_one, with_guard
from fcd.values.text import as_json_array, name_key
from fcd_app.checking import Input
from fcd_app.matching.layout import State, item_key, state_key

OWN_COLUMNS = ("dq_entity", "dq_source", "dq_records", "dq_linked_to", "dq_score", "dq_evidence")
"""Matching writes these, beside those of a check. In an input they are no terms."""

SAMPLE = 10_000
"""Columns are lined up by so many records of each source."""


@dataclass(frozen=True)
class Source:
    name: str
    input: Input
    plan: Plan


def plan_of(rules: RuleSet) -> Plan:
    verify(plan := Plan.of([Party("rules", Role.FEED, rules)]))
    return plan


def source_names(names: Sequence[str]) -> list[str]:
    """Call each input by its file's name, or by its path where two have one name."""
    short = [PurePath(name).name or name for name in names]
    found = [own if short.count(own) == 1 else name for own, name in zip(short, names, strict=True)]
    if twice := next((name for name in found if found.count(name) > 1), None):
        raise InputError(f"'{twice}' is given twice")
    return found


def with_known_sources(settings: MatchSettings, names: Sequence[str]) -> MatchSettings:
    """Give each source that the settings name its whole name. Its suffix may be left out."""

    def whole(written: str, key: str) -> str:
        found = [name for name in names if name == written] or [
            name
            for name in names
            if name_key(written) in map(name_key, (name, PurePath(name).stem, name.split(".")[0]))
        ]
        if len(found) != 1:
            known = [*names, *(PurePath(name).stem for name in names)]
            cause = f"'{key}' names '{written}', which is no source{suggest(written, known)}"
            raise RuleError(f"{cause} (of {some_of(list(names), 10)})", settings.place)
        return found[0]

    def each(written: Sequence[str], key: str = "sources") -> tuple[str, ...]:
        return tuple(whole(name, key) for name in written)

    columns = tuple(replace(c, source=whole(c.source, "columns")) for c in settings.columns)
    for at, lined in enumerate(columns):
        if any(lined.source == earlier.source for earlier in columns[:at]):
            raise RuleError(f"'columns' names the source '{lined.source}' twice", lined.place)
    golden = settings.golden
    choices = tuple(replace(choice, sources=each(choice.sources)) for choice in golden.choices)
    return replace(
        settings,
        duplicate_free=each(settings.duplicate_free, "duplicate_free"),
        golden=replace(golden, sources=each(golden.sources), choices=choices),
        columns=columns,
    )


def without_own_columns(table: Table) -> Table:
    terms = tuple(each for each in table.shape.columns if name_key(each.name) not in OWN_COLUMNS)
    if len(terms) == len(table.shape.columns):
        return table
    return replace(table, shape=replace(table.shape, columns=terms), cells=None)


def sample_of(batch: pl.DataFrame, columns: Sequence[Column]) -> pl.DataFrame:
    """Pick records of a batch by their content. The sample of all samples is the table's."""
    values = (_item(each) if each.repeated else pl.col(each.key) for each in columns)
    return lowest(batch.select(value.alias(f"c{at}") for at, value in enumerate(values)))


def lowest(sample: pl.DataFrame) -> pl.DataFrame:
    order = pl.struct(pl.all()).hash()
    return sample.bottom_k(SAMPLE, by=order).sort(order) if sample.width else sample


def own_rows(batch: ScoredBatch) -> pl.DataFrame:
    """Give a batch as `Layout.rows` takes it. A list becomes a JSON array."""
    program, records = batch.program, batch.records
    states = program.run("states", lambda frame: _states(program, frame), batch.frame)
    surplus = pl.col(SURPLUS) if SURPLUS in records else pl.lit(None, pl.String)
    columns = {name: pl.col(name) for name in (RECORD, PASSED, FINDINGS)} | {SURPLUS: surplus}
    for at, column in enumerate(program.columns):
        value = pl.col(column.key)
        columns[f"c{at}"] = as_json_array(value) if column.repeated else value
        if column.repeated:
            columns[item_key(f"c{at}")] = _item(column)
    rows = records.select(**columns).hstack(states)
    if (is_held := is_held_for_one(records[FINDINGS])).any():
        # The check names only a record's first formula.
        for key in (f"c{at}" for at in range(len(program.columns))):
            is_formula = (with_guard(rows[key], is_held) != rows[key]).fill_null(False)
            failed = is_formula.cast(pl.UInt8) * int(State.FAILED)
            rows = rows.with_columns(pl.col(state_key(key)) | failed)
    return rows


def no_rows(columns: int) -> pl.DataFrame:
    schema = {RECORD: pl.Int64, PASSED: pl.Boolean, FINDINGS: pl.String, SURPLUS: pl.String}
    for at in range(columns):
        schema |= {f"c{at}": pl.String, state_key(f"c{at}"): pl.UInt8}
    return pl.DataFrame(schema=schema)


def terms_of_columns(program: Program) -> list[Term]:
    """Give the term of each of the program's columns, as the first rules see it."""
    scope = program.sides[0].scope
    return [scope.term(scope.naming.name_of(column), NOWHERE) for column in program.columns]


def _item(column: Column) -> pl.Expr:
    """Take a list's longest item, which does not depend on their order."""
    items = pl.col(column.key).list.drop_nulls().list.sort()
    return items.list.get(items.list.eval(pl.element().str.len_chars()).list.arg_max())


def _states(program: Program, frame: pl.LazyFrame) -> pl.LazyFrame:
    states = {}
    for at, term in enumerate(terms_of_columns(program)):
        failed = (check.failed for check in program.checks if _spoils(check, term))
        secret = is_secret(program, term)
        has_text = program.steps.is_repeated(term.original) | term.original.is_not_null()
        flags = {
            State.MISSING: ~term.present & has_text,
            State.FAILED: pl.any_horizontal(False, *failed),
            State.MASKED: pl.lit(False) if secret is None else secret & term.present,
        }
        numbers = (flag.fill_null(False).cast(pl.UInt8) * int(bit) for bit, flag in flags.items())
        states[state_key(f"c{at}")] = pl.sum_horizontal(numbers).cast(pl.UInt8)
    return program.steps.select(frame, {RECORD: pl.col(RECORD), **states}).drop(RECORD)


def _spoils(check: Check, term: Term) -> bool:
    """Tell whether failing the check makes the value wrong. A duplicate's value may be right."""
    if check.severity is Severity.WARN or check.id.endswith(".unique"):
        return False
    own = {term.identity, *term.sources}
    return check.id == SHAPE_CHECK or any(each.identity in own for each in check.terms)
