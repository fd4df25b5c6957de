"""The events of one `fcd check`."""

from collections.abc import Mapping
from dataclasses import asdict
from datetime import datetime
from uuid import uuid4

from fcd.checks.kind import MEASURED_BY_130
from fcd.report.model import Report
from fcd_120.exchanges.events import spec
from fcd_120.exchanges.events.datasets import Columns
from fcd_120.exchanges.events.runs import Run
from fcd_120.exchanges.events.spec import Json
from fcd_120.exchanges.names import STAGES, Named, is_file
from fcd_runtime.exchanges import ColumnMapping


def events_of_check(
    job: Named,
    times: tuple[datetime, datetime],
    form: ColumnMapping,
    counts: Mapping[str, int],
    report: Report,
    source: Named,
    written: Mapping[Named, int],
) -> list[Json]:
    """`written` gives each file of records its number of rows."""
    columns = Columns(form)
    read = columns.read(source, is_described=is_file(source))
    read["inputFacets"] = columns.quality(counts, [limit["id"] for limit in report["dataset"]])
    facts = spec.facet(
        "RunFacet",
        rules=[spec.given(**asdict(each)) for each in form.rules],
        sha256=report["provenance"]["input_sha256"],
        records=report["records"],
        passed=report["passed"],
        quarantined=report["quarantined"],
        completeness=report["completeness"],
        accuracy=report["accuracy"],
    )
    facets = {"processing_engine": spec.engine(report["provenance"]["engine"]), "fcd_check": facts}
    outputs = [columns.written(named, source, rows) for named, rows in written.items()]
    measures_accuracy = any(check.dimension in MEASURED_BY_130 for check in form.checks)
    stages = [each for each in STAGES if each != "accuracy" or measures_accuracy]
    return Run(uuid4().hex, job, "CHECK", *times, facets, [read], outputs, stages).events()
