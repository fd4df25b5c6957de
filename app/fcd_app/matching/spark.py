"""The Spark engine checks, matches and makes the result's rows on the executors."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

import polars as pl
from pyspark.sql import DataFrame

from fcd.matching.pairs import Comparer, Scored
from fcd.matching.records import IDENTITY, Records
from fcd.progress import Progress, silent
from fcd.rules.match import MatchSettings
from fcd.rules.model import RuleSet
from fcd.scoring.scorer import ScoredBatch
from fcd.scoring.tally import Tally
from fcd.spark.blocks import Packet, SparkTable, mapped, unpickled
from fcd.spark.matching import match_on_cluster
from fcd.spark.matching.buckets import (
    Bucket,
    Buckets,
    Rows,
    Storage,
    counted,
    in_place,
    only,
    staying,
    totals_in,
)
from fcd.spark.matching.ordering import Order, Ordering
from fcd.spark.matching.sample import IdentitySteps, lowest_identities, merged_sample
from fcd.tables.table import RECORD
from fcd.writers.hdfs_folder import TableParts
from fcd_app.checking import Input
from fcd_app.checking.engines import StageRunner
from fcd_app.checking.spark import SparkEngine
from fcd_app.matching import files, tables
from fcd_app.matching.job import Job
from fcd_app.matching.layout import Layout
from fcd_app.matching.local import Take
from fcd_app.matching.sources import Source, lowest, no_rows, own_rows, sample_of
from fcd_app.matching.tables import ENTITY, FIRST, ONE, OTHER, PAIRS

_NO_PAIRS = PAIRS.to_frame()


def spark_job(sources: Sequence[Source], rules: RuleSet, now: datetime) -> Job:
    def sample(source: Source) -> pl.DataFrame:
        blocks = _blocks_of(source.input)
        directory, shape = blocks.directory, source.input.table.shape

        def pick(packets: Iterator[Packet]) -> Iterator[Packet]:
            for block in packets:
                own = sample_of(directory.batch(block), shape.columns)
                yield from staying(directory.numbers[block.key], Rows.SAMPLE, own)

        found = merged_sample(mapped(blocks.packets, pick), len(directory.keys), lowest)
        none = sample_of(pl.DataFrame(schema=shape.schema), shape.columns)
        return lowest(pl.concat([none, *found]))

    return Job(sources, rules, now, sample)


def match_on_spark(
    job: Job, take: Take, progress: Progress = silent
) -> tuple[MatchSettings, dict[str, Any]]:
    """Hand over the four tables in parts, and give the whole settings and the report."""
    layout, blocks = job.layout, [_blocks_of(run.input) for run in job.checks]
    total = sum(each.directory.offsets[-1] for each in blocks)
    buckets = Buckets.for_records(blocks[0].spark, total)

    def compared(rows: pl.DataFrame) -> Records:
        return layout.records(layout.compared(rows))

    none = layout.rows(job.sources[0].name, no_rows(len(job.checks[0].program.columns)))
    none = none.with_columns(pl.lit(None, pl.UInt64).alias(IDENTITY))
    with Storage() as storage, ExitStack() as held:
        steps = IdentitySteps(buckets, compared)
        sent, tallies = _checked(job, blocks, steps, held)
        identified = storage.keep(buckets.step(steps.identify, *sent))
        samples = merged_sample(identified, buckets.count, lowest_identities)
        samples.append(layout.compared(none).with_columns(none[IDENTITY]))
        sample = layout.records(lowest_identities(pl.concat(samples)))
        settings, month_first = job.settle(sample, total)

        progress("Matching", None)
        maker = _Tables(layout, settings, month_first, job.further_columns(tallies))
        empty = maker.of_entities(_alone(none), _NO_PAIRS) | maker.of_pairs(_alone(none), _NO_PAIRS)
        ordering = Ordering.of(empty, _orders(total))
        results = _Results(maker, ordering)
        rows = only(identified, Rows.RECORDS)
        if total < 2 or not settings.terms:
            found = storage.keep(in_place(results.of_unmatched, rows))
        else:
            found = match_on_cluster(rows, sample, compared, settings, results, buckets, storage)
        totals = totals_in(found)

        progress("Writing", None)
        if isinstance(take, TableParts):
            ordering.write(found, totals, take.write_part)
            take.complete(empty)
        else:
            for name, part in empty.items():
                take(name, part)
            for name, part in ordering.stream(found, totals):
                take(name, part)
    counts = {name: totals[name] for name in tables.totals_of(_alone(none), _NO_PAIRS, layout)}
    return settings, job.report(settings, tallies, counts)


@dataclass(frozen=True)
class _Tables:
    """This makes the rows of the result's files, by the files' names."""

    layout: Layout
    settings: MatchSettings
    month_first: bool
    further: list[str]

    def of_entities(self, rows: pl.DataFrame, links: pl.DataFrame) -> dict[str, pl.DataFrame]:
        layout = self.layout
        golden = tables.golden_rows(rows, layout, self.settings, month_first=self.month_first)
        entities = tables.entity_rows(rows, links, layout, self.further)
        return {files.ENTITIES: entities, files.GOLDEN: golden[0], files.ORIGINS: golden[1]}

    def of_pairs(self, rows: pl.DataFrame, pairs: pl.DataFrame) -> dict[str, pl.DataFrame]:
        one, other = (rows[rows[RECORD].search_sorted(pairs[end])] for end in (ONE, OTHER))
        return {files.REVIEW: tables.review_rows(pairs, one, other, self.layout)}


@dataclass(frozen=True)
class _Results:
    maker: _Tables
    ordering: Ordering

    def of_entities(
        self, number: int, rows: pl.DataFrame, comparer: Comparer, links: Scored
    ) -> Iterable[Packet]:
        return self._kept(number, rows, tables.pair_rows(comparer, links, comparer.forms[RECORD]))

    def of_unmatched(self, number: int, bucket: Bucket) -> Iterable[Packet]:
        return self._kept(number, _alone(bucket[Rows.RECORDS]), _NO_PAIRS)

    def of_unsure(
        self, number: int, rows: pl.DataFrame, comparer: Comparer, unsure: Scored
    ) -> Iterator[Packet]:
        pairs = tables.pair_rows(comparer, unsure, comparer.forms[RECORD], are_unsure=True)
        yield counted(tables.totals_of(rows.clear(), pairs, self.maker.layout))
        yield from self.ordering.kept(number, self.maker.of_pairs(rows, pairs))

    def _kept(self, number: int, rows: pl.DataFrame, links: pl.DataFrame) -> Iterator[Packet]:
        yield counted(tables.totals_of(rows, _NO_PAIRS, self.maker.layout))
        yield from self.ordering.kept(number, self.maker.of_entities(rows, links))


def _blocks_of(opened: Input) -> SparkTable:
    """Give an input's blocks the columns that matching has left it, under their new names."""
    assert isinstance(opened.engine, SparkEngine)  # it was opened on Spark
    blocks = opened.engine.blocks
    return replace(blocks, directory=replace(blocks.directory, shape=opened.table.shape))


def _checked(
    job: Job, blocks: Sequence[SparkTable], steps: IdentitySteps, held: ExitStack
) -> tuple[list[DataFrame], list[Tally]]:
    """Check each source. Give its laid out rows, as `steps` sends them, and its tally."""
    layout, sent, tallies, before = job.layout, [], [], 0
    for source, run, own in zip(job.sources, job.checks, blocks, strict=True):

        def keep(
            _scorer: StageRunner,
            _block: Packet,
            scored: ScoredBatch,
            name: str = source.name,
            before: int = before,
        ) -> list[Packet]:
            return list(steps.send(layout.rows(name, own_rows(scored), before)))

        scored = SparkEngine(own).scored(run.scorer, run.now, {}, keep)
        held.callback(scored.release)
        tallies.append(scored.tally())
        sent.append(mapped(scored.blocks, _unwrapped))
        before += own.directory.offsets[-1]
    return sent, tallies


def _unwrapped(kept: Iterator[Packet]) -> Iterator[Packet]:
    for each in kept:
        yield from unpickled(each.data)


def _alone(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.with_columns(pl.col(RECORD).alias(name) for name in (ENTITY, FIRST))


def _orders(total: int) -> dict[str, Order]:
    """Give each table the order that it has on the local engine."""
    record, entity = pl.col("dq_record"), pl.col("dq_entity")
    tenths = (pl.col("dq_score") * 10).round().cast(pl.Int64)
    return {
        files.ENTITIES: Order(record, record),
        files.GOLDEN: Order(entity, entity),
        files.ORIGINS: Order(entity, entity),
        files.REVIEW: Order(pl.col("dq_record_1") - tenths * total, pl.col("dq_record_2")),
    }
