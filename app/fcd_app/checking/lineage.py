"""`fcd check --lineage` sends its run straight to the OpenLineage backends, with no outbox."""

import logging
import os
from datetime import UTC, datetime

from fcd.errors import FcdError
from fcd.report.model import Report
from fcd.writers.target import VERDICTS
from fcd_120.exchanges.backends.configuration import HOW_TO_CONFIGURE, is_disabled
from fcd_120.exchanges.backends.failures import FailureKind, NotTakenError
from fcd_120.exchanges.backends.transports import configured_clients
from fcd_120.exchanges.events.runs import events_of_check
from fcd_120.exchanges.names import FullName, dataset_at
from fcd_app.checking import Outputs, TableCheck
from fcd_app.settings import load_settings
from fcd_runtime.exchanges import ColumnMapping


class Emitter:
    """An emitter sends a check's events. It is made first, to refuse wrong settings early."""

    def __init__(self, location: str, job: str | None) -> None:
        console = logging.getLogger("openlineage.client.transport.console")  # it only logs
        console.handlers, console.level = [logging.StreamHandler()], logging.INFO
        self._outlets, self._started_at = configured_clients(), datetime.now(UTC)
        if not (self._outlets or is_disabled()):
            raise FcdError(HOW_TO_CONFIGURE)
        self._namespace, self._job = load_settings().lineage_namespace, job
        self._location = None if location == "-" else _absolute(location)

    def emit(self, check: TableCheck, report: Report, outputs: Outputs | None) -> list[str]:
        """Send the events, and return a warning for each backend that has not taken them all."""
        names = "+".join(party.rules.name or party.name for party in check.plan.parties)
        job = FullName(self._namespace, self._job or f"check.{names}")
        source = dataset_at(check.input.address or self._location or "")
        events = events_of_check(
            job,
            (self._started_at, datetime.now(UTC)),
            ColumnMapping.of(check.program, check.scorer.decoding.columns),
            check.tally.counts,
            report,
            source or job._replace(name=f"{job.name}.input"),  # standard input, or a query
            _written(outputs, report) if outputs else {},
        )
        warnings = {}
        for outlet in self._outlets:
            for event in events:
                try:
                    outlet.send(event)
                except NotTakenError as error:
                    warnings[outlet.name] = (
                        f"the lineage backend '{outlet.name}' lacks this run: {error}"
                    )
                    if error.fault is FailureKind.BACKEND:
                        break
            outlet.close()
        return list(warnings.values())


def _written(outputs: Outputs, report: Report) -> dict[FullName, int]:
    """Name the files of records. A format that holds both verdicts in one goes by its folder."""
    folder, rows = _absolute(str(outputs.folder)), (report["passed"], report["quarantined"])
    files = {
        f"{folder}/{name}": count
        for verdict, count in zip(VERDICTS, rows, strict=True)
        for name in {file.partition("/")[0] for file in report.get("files", ())}
        if name.partition(".")[0] == verdict
    }
    named = {dataset_at(file): count for file, count in (files or {folder: sum(rows)}).items()}
    return {dataset: count for dataset, count in named.items() if dataset}


def _absolute(location: str) -> str:
    return location if "://" in location else os.path.abspath(location)  # noqa: PTH100 (links stay)
