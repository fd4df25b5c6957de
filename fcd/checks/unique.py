"""`unique` checks that no other record has the same value, or the same values in several terms."""

from functools import partial

import polars as pl

from fcd.checks.kind import (
    HINT,
    OWN_KEY,
    CheckKind,
    Dimension,
    Grouping,
    Keeps,
    ValueTest,
    WrittenCheck,
    within_message,
)
from fcd.checks.parameters import as_parameters
from fcd.rules.document import FLAGS
from fcd.rules.schemas import choice
from fcd.tables.table import OFFSET, RECORD, ROW

_SWITCH_VALUES = ("true", "false", *Keeps)


def _bind(check: WrittenCheck) -> ValueTest:
    written = check.setting.text().strip().lower()
    if written not in ("yes", "on"):
        check.setting.choice(_SWITCH_VALUES, "setting of 'unique'")
    keys = {f"key{n}": check.comparable(term) for n, term in enumerate(check.terms)}
    keeps = Keeps(written) if written in list(Keeps) else None
    reason, reach = f"{check.label} is not unique", check.rule.scope
    if reach and keeps is Keeps.LAST:
        raise check.setting.error("keep_last takes no 'scope': the earlier record is delivered")
    decide = partial(_copies, list(keys), keeps)
    column = check.scope.steps.reserve(pl.String())
    grouping = Grouping(keys, decide, column, list(keys), reach, keeps, names_others=True)
    return ValueTest.of_groups(grouping, reason)


def _copies(keys: list[str], keeps: Keeps | None, records: pl.DataFrame) -> pl.DataFrame:
    keys = within_message(keys, records)
    # Sorting hashes takes far less memory than grouping texts. It only narrows the search.
    hashes = records.select(keys).hash_rows() if keys[1:] else records[keys[0]].hash()
    in_order = hashes.sort()
    repeated = in_order.filter(in_order == in_order.shift())
    suspects = records.filter(hashes.is_in(repeated.implode())).unique()

    record, row = pl.col(RECORD), pl.col(ROW)
    is_first = record == record.first().over(keys)

    def of_other(own: pl.Expr) -> pl.Expr:
        return pl.when(is_first).then(own.last().over(keys)).otherwise(own.first().over(keys))

    other = {
        "record": of_other(record) - (pl.col(OFFSET) if OFFSET in keys else 0),
        # The records of a JSON file may all stand on one line.
        "row": pl.when(of_other(row) != row).then(of_other(row)),
        **({"key": of_other(pl.col(OWN_KEY))} if OWN_KEY in records.columns else {}),
    }
    is_copy = ~is_first if keeps else record != of_other(record)
    ordered = suspects.sort(RECORD, descending=keeps is Keeps.LAST)
    hinted = ordered.select(RECORD, as_parameters(**other).alias(HINT), copy=is_copy)
    return hinted.filter("copy").drop("copy")


UNIQUE = CheckKind(
    "unique",
    Dimension.CONSISTENCY,
    _bind,
    "No other record has the value. keep_first lets the first pass, and keep_last the last.",
    choice([*Keeps, *FLAGS], {"type": "boolean"}),
    takes_several_terms=True,
    is_switch=True,
)
