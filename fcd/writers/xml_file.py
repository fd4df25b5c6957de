"""`result.xml` is the RES message, with every record."""

from dataclasses import replace

from fcd.messages.writer import MessageWriter
from fcd.report.build import with_statements
from fcd.report.model import Report
from fcd.writers.target import ResultBatch, Target


class ResultWriter:
    def __init__(self, target: Target) -> None:
        self._target = target
        file = target.folder.open("result.xml")
        self._writer = MessageWriter(file, target.message, target.columns)

    def write(self, batch: ResultBatch) -> None:
        self._writer.write(batch.records, batch.findings)

    def finish(self, report: Report) -> None:
        target = self._target
        message = with_statements(target.message, report, target.organization)
        if target.removed:
            message = replace(message, removed=target.removed(report))
        self._writer.end(message)
