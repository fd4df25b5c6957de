"""`unique`: no other record has the same value, or the same values in several terms."""

from functools import partial

import polars as pl

from fcd.checks.grouped import group_test, within_message
from fcd.checks.kind import HINT, Dimension, Kind, Subject, Test
from fcd.tables.table import OFFSET, RECORD

_SWITCH_VALUES = ("true", "false", "keep_first")


def _bind(subject: Subject) -> Test:
    written = subject.setting.text().strip().lower()
    if written not in ("yes", "on"):
        subject.setting.choice(_SWITCH_VALUES, "setting of 'unique'")
    keys = {f"key{n}": subject.comparable(term.value) for n, term in enumerate(subject.terms)}
    keeps_first = written == "keep_first"
    decide = partial(_copies, list(keys), keep_first=keeps_first)
    reason, reach = f"{subject.label} is not unique", subject.rule.scope
    return group_test(subject, keys, decide, reason, reach=reach, keeps_first=keeps_first)


def _copies(keys: list[str], records: pl.DataFrame, *, keep_first: bool) -> pl.DataFrame:
    keys = within_message(keys, records)
    # Sorting hashes takes far less memory than grouping texts. It only narrows the search.
    hashes = records.select(keys).hash_rows() if keys[1:] else records[keys[0]].hash()
    in_order = hashes.sort()
    repeated = in_order.filter(in_order == in_order.shift())
    suspects = records.filter(hashes.is_in(repeated.implode())).unique()

    record = pl.col(RECORD)
    first, last = record.min().over(keys), record.max().over(keys)
    is_copy = record != first if keep_first else first != last
    other = pl.when(record == first).then(last).otherwise(first)
    other = other - pl.col(OFFSET) if OFFSET in keys else other
    hinted = suspects.with_columns(pl.format(": record {} has it too", other).alias(HINT))
    return hinted.filter(is_copy).select(RECORD, HINT)


UNIQUE = Kind("unique", Dimension.CONSISTENCY, _bind, takes_several_terms=True, is_switch=True)
