"""`check_frame` checks a Polars, pandas or Spark DataFrame."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date, datetime
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar, cast
from uuid import UUID

import polars as pl

from fcd.errors import FcdError, Place
from fcd.report.model import Report
from fcd.rule_files import load_rules
from fcd.rules.model import Party, Role
from fcd.scoring.plan import Plan
from fcd.scoring.typed_outputs import CheckedTexts
from fcd.tables.deletions import with_deletions_apart
from fcd.tables.frames import table_of_frame
from fcd.tables.table import refuse_repeated_names
from fcd.writers.target import ResultBatch
from fcd_app.checking import Input, TableCheck, clock_of
from fcd_app.checking.frame_columns import VERDICT, additions_of, kept_positions

Frame = TypeVar("Frame")
Rules = str | Path | Mapping[str, Any]

_NAME = "the DataFrame"


class Checked(NamedTuple, Generic[Frame]):
    passed: Frame
    quarantined: Frame
    report: Report


def check_frame(
    frame: Frame, rules: Rules, *, now: date | str | None = None, strict: bool = False
) -> Checked[Frame]:
    """Score a Polars, pandas or Spark DataFrame, on Spark if it is Spark's.

    `rules` is a rule file's path, or a dict of the same form. The two frames are of the input's
    kind. They have its columns in their own types, then any derived terms and the `dq_` columns.
    A passed row has its texts as the checks saw them. Unusable rules or input raise
    `fcd.errors.FcdError`.
    """
    plan = Plan.of([Party("rules", Role.FEED, load_rules(rules))])
    clock = clock_of(str(now) if now else None)
    libraries = {kind.__module__.partition(".")[0] for kind in type(frame).__mro__}
    checked: Checked[Any]
    if isinstance(frame, pl.LazyFrame):
        passed, quarantined, report = _of_polars(frame.collect(), plan, clock, strict)
        checked = Checked(passed.lazy(), quarantined.lazy(), report)
    elif isinstance(frame, pl.DataFrame):
        checked = _of_polars(frame, plan, clock, strict)
    elif "pandas" in libraries and hasattr(frame, "columns"):
        checked = _of_pandas(frame, plan, clock, strict)
    elif "pyspark" in libraries and hasattr(frame, "mapInArrow"):
        from fcd_app.checking.spark_frames import check_on_spark

        checked = Checked[Any](*check_on_spark(cast(Any, frame), plan, clock, strict))
    else:
        raise FcdError(f"a Polars, pandas or Spark DataFrame is needed, not {type(frame).__name__}")
    return cast(Checked[Frame], checked)


class _CollectingWriter:
    def __init__(self, check: TableCheck) -> None:
        self._scorer, self._parts = check.scorer, list[pl.DataFrame]()
        self.report = check.run(self._start)
        self.as_checked = CheckedTexts.of(check.scorer.program)
        self.additions = pl.concat(self._parts)
        self.positions = check.input.table.positions(pl.int_range(len(self.additions), eager=True))
        """These rows of the frame are records, and no deletions."""

    def _start(self) -> list["_CollectingWriter"]:
        self._parts = [additions_of(self._scorer)]
        return [self]

    def write(self, batch: ResultBatch) -> None:
        self._parts.append(additions_of(self._scorer, batch.records))

    def finish(self, _report: Report) -> None:
        """Do nothing, since the collected parts are the whole result."""


def _scored(frame: pl.DataFrame, plan: Plan, now: datetime, strict: bool) -> _CollectingWriter:
    return _CollectingWriter(TableCheck(input_of(frame.lazy()), plan, strict, now))


def input_of(frame: pl.LazyFrame, name: str = _NAME) -> Input:
    table = replace(table_of_frame(frame, Place(name)), reading={"format": "frame"})
    return Input(name, with_deletions_apart(table, name), "")


def _of_polars(
    frame: pl.DataFrame, plan: Plan, now: datetime, strict: bool
) -> Checked[pl.DataFrame]:
    scored = _scored(frame, plan, now, strict)
    if len(scored.positions) < frame.height:
        frame = frame[scored.positions]
    kept = [frame.to_series(each) for each in kept_positions(frame.columns, scored.additions)]
    whole, passed = (
        pl.DataFrame([*kept, *scored.additions.drop(VERDICT)]),
        scored.additions[VERDICT],
    )
    checked = [scored.as_checked(each.filter(passed)) for each in kept]
    return Checked(whole.filter(passed).with_columns(checked), whole.filter(~passed), scored.report)


def _of_pandas(frame: Any, plan: Plan, now: datetime, strict: bool) -> Checked[Any]:
    """Check a pandas frame. Its index stays as it is, and a named one is data too."""
    columns = columns_of_pandas(frame)
    levels = len(columns) - len(frame.columns)
    scored = _scored(pl.DataFrame(columns), plan, now, strict)
    kept = kept_positions(frame.columns, scored.additions)
    whole = frame.iloc[scored.positions.to_numpy(), kept].copy()
    for column in scored.additions.drop(VERDICT):
        whole[column.name] = column.to_numpy() if column.dtype.is_numeric() else column.to_list()
    passed = scored.additions[VERDICT].to_numpy()
    good, rows = whole[passed].copy(), scored.positions.filter(scored.additions[VERDICT])
    for at, position in enumerate(kept):
        sent = columns[levels + position].gather(rows)
        if (checked := scored.as_checked(sent)) is not sent:
            good.isetitem(at, _with_changes(good.iloc[:, at], sent.to_list(), checked.to_list()))
    return Checked(good, whole[~passed], scored.report)


def columns_of_pandas(frame: Any) -> list[pl.Series]:
    """Convert the named levels of the index, and then the columns."""
    levels = [name for name in frame.index.names if name and name not in frame.columns]
    data = frame.reset_index(levels) if levels else frame
    names = list(map(str, data.columns))
    refuse_repeated_names(names, Place(_NAME))
    return [_of_series(name, data.iloc[:, position]) for position, name in enumerate(names)]


def _with_changes(series: Any, sent: Sequence[object], checked: Sequence[object]) -> Any:
    """Put the checked values in. The others stay the objects that they were."""
    values = series.astype(object).to_numpy(copy=True)
    for row, (before, after) in enumerate(zip(sent, checked, strict=True)):
        if before != after:
            values[row] = after
    dtype = "category" if series.dtype == "category" else series.dtype
    return type(series)(values, index=series.index, dtype=dtype)


def _of_series(name: str, series: Any) -> pl.Series:
    """Convert a column. What Arrow has no plain type for is read as it prints."""
    with suppress(ImportError, TypeError, ValueError, OverflowError, NotImplementedError):
        typed = pl.Series(name, pl.from_pandas(series))
        is_uuid = typed.dtype == pl.Binary and any(isinstance(each, UUID) for each in series)
        if not (is_uuid or isinstance(typed.dtype, pl.BaseExtension | pl.Object)):
            return typed
    values = series.astype(object).where(series.notna(), None)
    texts = [each.hex() if isinstance(each, bytes) else each for each in values]
    return pl.Series(name, [None if each is None else str(each) for each in texts], pl.String)
