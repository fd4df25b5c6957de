"""A Spark DataFrame is checked in its own session."""

from collections.abc import Mapping, Sequence
from datetime import datetime

from pyspark.sql import DataFrame

from fcd.errors import FcdError
from fcd.report.model import Report
from fcd.scoring.plan import Plan
from fcd.scoring.scorer import ScoredBatch
from fcd.scoring.tally import Tally
from fcd.scoring.typed_outputs import CheckedTexts
from fcd.spark.blocks import Packet, packed
from fcd.spark.frames import TaggedBlock, frames_of, read_frame
from fcd.spark.ingest import originals_of
from fcd.spark.job import ScoredBlocks
from fcd.spark.session import explained
from fcd.writers.target import Writer
from fcd_app.checking import Input, TableCheck
from fcd_app.checking.engines import StageRunner
from fcd_app.checking.frame_columns import VERDICT, additions_of, kept_positions
from fcd_app.checking.spark import SparkEngine


class _KeepingEngine(SparkEngine):
    """This Spark engine keeps its results on the cluster."""

    results: ScoredBlocks | None = None

    def score(
        self,
        scorer: StageRunner,
        now: datetime,
        writers: Sequence[Writer],
        broken: Mapping[str, str],
    ) -> Tally:
        if self.results:
            self.results.release()
        self.results = self.scored(scorer, now, broken, _tagged)
        return self.results.tally()


def check_on_spark(
    frame: DataFrame, plan: Plan, now: datetime, strict: bool
) -> tuple[DataFrame, DataFrame, Report]:
    if not hasattr(frame.sparkSession, "_sc") or frame.isStreaming:
        raise FcdError("FCD checks a batch DataFrame of a classic session, not of Spark Connect")
    with explained():
        table, blocks = read_frame(frame)
        engine = _KeepingEngine(blocks)
        try:
            check = TableCheck(Input("the DataFrame", table, "", engine=engine), plan, strict, now)
            report = check.run()
        except BaseException:
            if engine.results:
                engine.results.release()
            raise
        finally:
            blocks.release()
        additions = additions_of(check.scorer).drop(VERDICT)
        kept = kept_positions(frame.columns, additions)
        assert engine.results is not None
        passed, quarantined = frames_of(
            engine.results,
            frame.schema,
            kept,
            additions.schema,
            CheckedTexts.of(check.scorer.program),
        )
    return passed, quarantined, report


def _tagged(scorer: StageRunner, block: Packet, scored: ScoredBatch) -> TaggedBlock:
    return TaggedBlock(originals_of(block.data), packed(additions_of(scorer, scored.records)))
