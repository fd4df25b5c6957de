"""`result.xml`: the RES message, with every record."""

from fcd.messages.writer import MessageWriter
from fcd.report.model import Report
from fcd.report.statements import with_statements
from fcd.writers.target import ResultBatch, Target


class ResultWriter:
    def __init__(self, target: Target) -> None:
        self._target = target
        file = target.folder.open("result.xml")
        self._writer = MessageWriter(file, target.message, target.columns)

    def write(self, batch: ResultBatch) -> None:
        self._writer.write(batch.records, batch.findings)

    def finish(self, report: Report) -> None:
        self._writer.end(with_statements(self._target.message, report, self._target.organization))
