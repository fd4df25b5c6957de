"""The rows by which a sender deletes records are set apart from the others."""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import lru_cache, partial

import polars as pl

from fcd.errors import InputError, Place
from fcd.tables.faults import reason_of
from fcd.tables.table import DELETE, RECORD, ROW, SURPLUS, Column, Deletions, Table
from fcd.values.text import SPACES, name_key
from fcd.values.types import BOOLEAN


def with_deletions_apart(table: Table, file: str) -> Table:
    """Take the column `dq_delete` out of a table, and with it the rows that it marks."""
    marks = [column for column in table.shape.columns if is_mark(column.name)]
    if not marks:
        return table
    keys = [SURPLUS, *(column.key for column in marks)]
    found = (batch[RECORD].filter(_are_marked(batch, marks, file)) for batch in table.batches(keys))
    numbers = pl.concat([pl.Series(RECORD, [], pl.Int64), *found])
    terms = tuple(column for column in table.shape.columns if column not in marks)
    whole = replace(table, shape=replace(table.shape, columns=terms), cells=None)
    if numbers.is_empty():
        return whole
    is_deletion = pl.col(RECORD).is_in(numbers.implode())
    preceding = numbers - pl.int_range(1, len(numbers) + 1, eager=True)
    deletions = Deletions(
        whole.shape, partial(_rows, whole, is_deletion), whole.part_count, preceding=preceding
    )
    reading = {**table.reading, "deletions": len(numbers)}
    return replace(with_rows(whole, ~is_deletion), reading=reading, deletions=deletions)


def with_rows(table: Table, wanted: pl.Expr) -> Table:
    """Keep only these of a table's records, and number them anew."""
    return replace(table, parts=partial(_rows, table, wanted), cells=None)


@lru_cache(4096)  # it is asked of every column of every message
def is_mark(name: str) -> bool:
    """Tell whether a term is `dq_delete`, its XML attribute, or a refused term under it."""
    return re.sub("[ -]", "_", name_key(name)).removeprefix("@").partition("/")[0] == DELETE


def is_set(mark: pl.Expr) -> pl.Expr:
    """Tell where a mark that has stayed among the terms says that its row is a deletion."""
    truths = BOOLEAN.readings(mark.str.strip_chars(SPACES), None)
    return truths.struct.field("first").fill_null(False)


def _rows(table: Table, wanted: pl.Expr, keys: Collection[str]) -> Iterator[pl.DataFrame]:
    return (batch.filter(wanted).drop(RECORD) for batch in table.batches(keys))


def _are_marked(batch: pl.DataFrame, marks: list[Column], file: str) -> pl.Series:
    marked = batch.select(pl.any_horizontal(_truths(batch, each, file) for each in marks))
    are_marked = marked.to_series()
    if SURPLUS in batch and len(rows := batch.filter(are_marked & batch[SURPLUS].is_not_null())):
        cause = f"this row's '{DELETE}' may be another cell: {reason_of(rows[SURPLUS][0])}"
        raise InputError(cause, Place(file, rows[ROW][0]))
    return are_marked


def _truths(batch: pl.DataFrame, mark: Column, file: str) -> pl.Series:
    cells = batch[mark.key].list.join(", ") if mark.repeated else batch[mark.key]
    texts = cells.str.strip_chars(SPACES).fill_null("")
    truths = BOOLEAN.read(texts, None)[0]
    is_nested = "/" in mark.name
    if len(wrong := ((texts != "") & (truths.is_null() | is_nested)).arg_true()):
        found = f"the term '{mark.name}'" if is_nested else f"'{texts[wrong[0]][:80]}'"
        cause = f"'{DELETE}' takes true, false or nothing, not {found}"
        raise InputError(cause, Place(file, batch[ROW][wrong[0]]))
    return truths.fill_null(False)
