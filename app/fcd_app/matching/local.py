"""The local engine matches all records in memory."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from fcd.matching import learning, match_records
from fcd.matching.records import IDENTITY, Records, with_identities
from fcd.parallel import one_behind
from fcd.progress import Progress, silent
from fcd.report.model import Report
from fcd.rules.match import MatchSettings
from fcd.rules.model import RuleSet
from fcd.scoring.scorer import ScoredBatch
from fcd.tables.table import RECORD
from fcd.writers.target import ResultBatch
from fcd_app.checking.engines import LocalEngine
from fcd_app.matching import files, tables
from fcd_app.matching.job import Job
from fcd_app.matching.sources import Source, lowest, no_rows, own_rows, sample_of
from fcd_app.matching.tables import ENTITY, FIRST, ONE, OTHER, PAIRS

Take = Callable[[str, pl.DataFrame], None]
"""Such a function is given a file's name and its rows."""


def local_job(sources: Sequence[Source], rules: RuleSet, now: datetime) -> Job:
    def sample(source: Source) -> pl.DataFrame:
        table = source.input.table
        batches = (pl.DataFrame(schema=table.shape.schema),), table.batches()
        return lowest(
            pl.concat(sample_of(b, table.shape.columns) for some in batches for b in some)
        )

    return Job(sources, rules, now, sample)


def match_locally(
    job: Job, take: Take, progress: Progress = silent
) -> tuple[MatchSettings, dict[str, Any]]:
    """Hand over the four tables, and give the whole settings and the report."""
    layout, parts, tallies = job.layout, list[pl.DataFrame](), []
    for source, run in zip(job.sources, job.checks, strict=True):
        own = _Collector([no_rows(len(run.program.columns))])
        tallies.append(LocalEngine(run.input.table, progress).score(run.scorer, run.now, [own], {}))
        before = sum(map(len, parts))
        parts += [layout.rows(source.name, own.parts.pop(0), before) for _ in list(own.parts)]
    rows = pl.concat(parts, rechunk=True)
    del parts

    progress("Matching", None)
    records = layout.records(with_identities(layout.compared(rows), layout.keys))
    settings, month_first = job.settle(learning.sample_of(records), rows.height)
    found, links, unsure = _matched(records, settings)
    rows = rows.with_columns(records.frame[IDENTITY], *found)
    del records

    def made() -> Iterator[tuple[str, pl.DataFrame]]:
        one, other = (rows[unsure[end] - 1] for end in (ONE, OTHER))
        yield files.REVIEW, tables.review_rows(unsure, one, other, layout)
        yield files.ENTITIES, tables.entity_rows(rows, links, layout, job.further_columns(tallies))
        golden, origins = tables.golden_rows(rows, layout, settings, month_first=month_first)
        yield from ((files.GOLDEN, golden), (files.ORIGINS, origins))

    progress("Writing", None)
    one_behind(lambda table: take(*table), made())
    return settings, job.report(settings, tallies, tables.totals_of(rows, unsure, layout))


@dataclass
class _Collector:
    parts: list[pl.DataFrame] = field(default_factory=list)

    def write(self, batch: ResultBatch) -> None:
        assert isinstance(batch, ScoredBatch)  # the local engine gives no other
        self.parts.append(own_rows(batch))

    def finish(self, report: Report) -> None:
        """Do nothing, since the parts are the whole result."""


def _matched(records: Records, settings: MatchSettings) -> tuple[pl.DataFrame, ...]:
    """Give each record's `ENTITY` and `FIRST`, the links, and the unsure pairs."""
    numbers = np.arange(1, records.frame.height + 1)
    if len(numbers) < 2 or not settings.terms:
        return pl.DataFrame({ENTITY: numbers, FIRST: numbers}), PAIRS.to_frame(), PAIRS.to_frame()
    matching = match_records(records, settings)

    def first_of(groups: np.ndarray) -> np.ndarray:
        first = np.full(groups.max() + 1, len(numbers))
        np.minimum.at(first, groups, numbers)
        return first

    first, entity = first_of(matching.form), matching.entity
    found = pl.DataFrame({ENTITY: first_of(entity)[entity], FIRST: first[matching.form]})
    rows_of = partial(tables.pair_rows, matching.comparer, first=pl.Series(RECORD, first))
    links, unsure = matching.entities.links, matching.entities.unsure
    return found, rows_of(links), rows_of(unsure, are_unsure=True)
