"""`match_frame` matches Polars or pandas DataFrames."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import date
from typing import Any, Generic, NamedTuple, TypeVar

import polars as pl

from fcd.errors import FcdError
from fcd.rule_files import load_rules
from fcd.rules.model import RuleSet
from fcd_app.checking import clock_of
from fcd_app.checking.frames import Rules, columns_of_pandas, input_of
from fcd_app.matching.files import ENTITIES, GOLDEN, ORIGINS, REVIEW
from fcd_app.matching.local import local_job, match_locally
from fcd_app.matching.sources import Source, plan_of, without_own_columns

Frame = TypeVar("Frame")


class Matched(NamedTuple, Generic[Frame]):
    entities: Frame
    golden: Frame
    origins: Frame
    review: Frame
    rules: dict[str, Any]
    report: dict[str, Any]


def match_frame(
    frame: Frame | Mapping[str, Frame], rules: Rules | None = None, *, now: date | str | None = None
) -> Matched[Frame]:
    """Do as `fcd match` for a Polars or pandas DataFrame, or for several by their sources' names.

    `rules` is a rule file's path, or a dict of the same form. The result's frames are of the first
    input's kind, with the columns of the command's files and the values as text. Its `rules`
    repeat the run. Unusable rules or input raise `fcd.errors.FcdError`.
    """
    frames = dict(frame) if isinstance(frame, Mapping) else {"frame": frame}
    if not frames:
        raise FcdError("at least one DataFrame is needed")
    given = RuleSet() if rules is None else load_rules(rules)
    plan, sources = plan_of(given), []
    for name, each in frames.items():
        opened = input_of(_lazy(each), str(name))
        opened = replace(opened, table=without_own_columns(opened.table))
        sources.append(Source(opened.name, opened, plan))
    job = local_job(sources, given, clock_of(str(now) if now else None))
    tables: dict[str, pl.DataFrame] = {}
    settings, report = match_locally(job, tables.__setitem__)
    first = next(iter(frames.values()))
    entities, golden, origins, review = (
        _like(first, tables[name]) for name in (ENTITIES, GOLDEN, ORIGINS, REVIEW)
    )
    document = job.with_settings(settings).to_document()
    return Matched(entities, golden, origins, review, document, report)


def _lazy(frame: Any) -> pl.LazyFrame:
    if isinstance(frame, pl.LazyFrame):
        frame = frame.collect()  # the records are read more than once
    if isinstance(frame, pl.DataFrame):
        return frame.lazy()
    libraries = {kind.__module__.partition(".")[0] for kind in type(frame).__mro__}
    if "pandas" not in libraries or not hasattr(frame, "columns"):
        raise FcdError(f"a Polars or pandas DataFrame is needed, not {type(frame).__name__}")
    return pl.LazyFrame(columns_of_pandas(frame))


def _like(model: Any, rows: pl.DataFrame) -> Any:
    if isinstance(model, pl.DataFrame | pl.LazyFrame):
        return rows if isinstance(model, pl.DataFrame) else rows.lazy()
    frame = type(model)(rows.to_dict(as_series=False))
    return frame.astype({name: "Int64" for name, kind in rows.schema.items() if kind == pl.Int64})
