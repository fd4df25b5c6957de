"""The stages back to back on Spark."""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from functools import lru_cache

import polars as pl

from fcd.scoring.findings import findings_of
from fcd.scoring.groups import groupings_of
from fcd.scoring.plan import Plan
from fcd.scoring.scorer import ScoredBatch
from fcd.scoring.tally import EXAMPLES_PER_CHECK, Tally
from fcd.spark.blocks import Blocks
from fcd.spark.job import Job, Setting
from fcd.spark.packets import Packet
from fcd.spark.results import PackedBatch, Results, result_packets
from fcd.spark.session import explained
from fcd.tables.table import Shape
from fcd.writers.findings_file import FindingsWriter
from fcd.writers.hdfs_folder import PartWriter
from fcd.writers.target import Writer
from fcd.writers.xml_file import ResultWriter as XmlWriter
from fcd_app.checking.scorer import Scorer

Keep = Callable[[Scorer, Packet, ScoredBatch], object]
"""What the cluster is to keep of a scored block; or None."""


@lru_cache(4)
def _scorer_of(plan: Plan, shape: Shape) -> Scorer:
    return Scorer(plan, shape)


class SparkEngine:
    name = "spark"

    def __init__(self, blocks: Blocks) -> None:
        self.blocks = blocks

    def score(
        self, scorer: Scorer, now: datetime, writers: Sequence[Writer], broken: Mapping[str, str]
    ) -> Tally:
        on_executors = [writer for writer in writers if isinstance(writer, PartWriter)]
        findings = any(isinstance(writer, XmlWriter) for writer in writers)
        senders_findings = any(isinstance(writer, FindingsWriter) for writer in writers)
        senders_findings |= any(writer.with_findings for writer in on_executors)
        is_written = bool(writers)

        def keep(_scorer: Scorer, _block: Packet, scored: ScoredBatch) -> PackedBatch | None:
            if not is_written:
                return None
            return PackedBatch.of(scored, findings=findings, senders_findings=senders_findings)

        with explained():
            results, tally = self.scored(scorer, now, broken, keep)
            try:
                for writer in on_executors:
                    results.write_with(writer.write_all)
                for batch in results.in_order() if is_written and not on_executors else ():
                    for each in writers:
                        each.write(batch)
            finally:
                results.release()
        return tally

    def scored(
        self, scorer: Scorer, now: datetime, broken: Mapping[str, str], keep: Keep
    ) -> tuple[Results, Tally]:
        def work(setting: Setting, block: Packet, batch: pl.DataFrame) -> list[Packet]:
            own = _scorer_of(setting.plan, setting.directory.shape)
            scored = own.score(batch, broken)
            failing = filter(scored.tally.failed, own.program.checks)
            examples = findings_of(own.program, scored.frame, failing, EXAMPLES_PER_CHECK)
            scored.tally.add_examples(examples)
            return result_packets(block.key, scored.tally, keep(own, block, scored))

        job = Job(self.blocks, scorer.plan, scorer.shape, now)
        results = Results(job.map(work, compares=bool(groupings_of(scorer.program))))
        return results, results.tally(len(self.blocks.directory.keys))
