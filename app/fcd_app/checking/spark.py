"""The Spark engine runs the stages back to back on the executors."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from datetime import datetime
from functools import lru_cache

import polars as pl

from fcd.scoring.groups import groupings_of
from fcd.scoring.plan import Plan
from fcd.scoring.scorer import ScoredBatch, add_to
from fcd.scoring.tally import Tally
from fcd.spark.blocks import BLOCK, Packet, SparkTable, pickled_packet
from fcd.spark.job import TALLY, JobInputs, PackedBatch, ScoredBlocks, ScoringJob
from fcd.spark.session import explained
from fcd.tables.table import Shape
from fcd.writers.csv_files import FindingsWriter
from fcd.writers.hdfs_folder import PartWriter
from fcd.writers.target import Writer
from fcd.writers.xlsx_files import ResultWriter as XlsxWriter
from fcd.writers.xml_file import ResultWriter as XmlWriter
from fcd_app.checking.engines import StageRunner

Keep = Callable[[StageRunner, Packet, ScoredBatch], object]
"""Such a function gives what the cluster is to keep of a scored block."""


@lru_cache(4)
def _scorer_of(plan: Plan, shape: Shape, counts_repairable: bool) -> StageRunner:
    return StageRunner(plan, shape, counts_repairable=counts_repairable)


class SparkEngine:
    name = "spark"

    def __init__(self, blocks: SparkTable) -> None:
        self.blocks = blocks

    def score(
        self,
        scorer: StageRunner,
        now: datetime,
        writers: Sequence[Writer],
        broken: Mapping[str, str],
    ) -> Tally:
        on_executors = next((each for each in writers if isinstance(each, PartWriter)), None)
        on_driver = [each for each in writers if each is not on_executors]
        findings = any(isinstance(each, XmlWriter | XlsxWriter) for each in writers)
        senders_findings = any(isinstance(each, FindingsWriter | XlsxWriter) for each in writers)

        def keep(_scorer: StageRunner, _block: Packet, scored: ScoredBatch) -> PackedBatch:
            return PackedBatch.of(scored, findings=findings, senders_findings=senders_findings)

        with explained():
            results = self.scored(scorer, now, broken, keep if on_driver else None, on_executors)
            try:
                tally = results.tally()
                for batch in results.in_order() if on_driver else ():
                    for writer in on_driver:
                        writer.write(batch)
            finally:
                results.release()
        return tally

    def scored(
        self,
        scorer: StageRunner,
        now: datetime,
        broken: Mapping[str, str],
        keep: Keep | None,
        writer: PartWriter | None = None,
    ) -> ScoredBlocks:
        """Score the blocks on the cluster. The `writer` writes on the executors."""
        counts = scorer.counts_repairable

        def work(
            setting: JobInputs, blocks: Iterator[tuple[Packet, pl.DataFrame]]
        ) -> Iterator[Packet]:
            own, total = _scorer_of(setting.plan, setting.directory.shape, counts), Tally()
            with writer.writing if writer else nullcontext():
                for block, batch in blocks:
                    scored = own.score(batch, broken)
                    add_to(total, scored)
                    if writer:
                        writer.write(scored)
                    if keep:
                        yield pickled_packet(block.key, BLOCK, keep(own, block, scored))
            yield pickled_packet(0, TALLY, total)

        job = ScoringJob(self.blocks, scorer.plan, scorer.shape, now)
        packets = job.map(work, compares=bool(groupings_of(scorer.program)))
        return ScoredBlocks(packets, job, is_kept=keep is not None)
