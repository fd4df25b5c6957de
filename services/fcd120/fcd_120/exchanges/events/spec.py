"""Events and the heads of their facets have the outer form that OpenLineage 2-0-2 gives them."""

from datetime import datetime
from typing import Any

from fcd import __version__
from fcd_120.exchanges.names import FullName

Json = dict[str, Any]

PRODUCT = "pkg:pypi/fcd-firewall"
_PRODUCER = f"{PRODUCT}@{__version__}"

_SPEC = "https://openlineage.io/spec"
_CORE = f"{_SPEC}/2-0-2/OpenLineage.json#/$defs"
_VERSIONS = {
    "ColumnLineageDatasetFacet": "1-2-0",
    "DataQualityAssertionsDatasetFacet": "1-1-0",
    "DataQualityMetricsDatasetFacet": "1-0-0",
    "DataQualityMetricsInputDatasetFacet": "1-0-3",
    "DatasetTypeDatasetFacet": "1-0-1",
    "ErrorMessageRunFacet": "1-0-1",
    "JobTypeJobFacet": "2-0-4",
    "LifecycleStateChangeDatasetFacet": "1-0-1",
    "OutputStatisticsOutputDatasetFacet": "1-0-2",
    "ParentRunFacet": "1-2-0",
    "ProcessingEngineRunFacet": "1-1-1",
    "SQLJobFacet": "1-1-0",
    "SchemaDatasetFacet": "1-2-0",
    "TagsDatasetFacet": "1-0-0",
}


def facet(kind: str, **content: Any) -> Json:
    """Return a facet. FCD's own are of the spec's plain kinds, such as `RunFacet`."""
    version = _VERSIONS.get(kind)
    schema = f"{_SPEC}/facets/{version}/{kind}.json#/$defs" if version else _CORE
    return {"_producer": _PRODUCER, "_schemaURL": f"{schema}/{kind}", **given(**content)}


def given(**content: Any) -> Json:
    """Leave out what is None, since the schemas allow no null."""
    return {name: value for name, value in content.items() if value is not None}


def job(named: FullName, kind: str) -> Json:
    return {**named._asdict(), "facets": {"jobType": job_type("FCD", kind)}}


def job_type(integration: str, kind: str) -> Json:
    return facet("JobTypeJobFacet", processingType="BATCH", integration=integration, jobType=kind)


def engine(name: str) -> Json:
    return facet("ProcessingEngineRunFacet", name=f"FCD ({name})", version=__version__)


def event(kind: str, at: datetime, **content: Any) -> Json:
    """Return a `RunEvent`, a `JobEvent` or a `DatasetEvent`."""
    envelope = {"producer": _PRODUCER, "schemaURL": f"{_CORE}/{kind}"}
    return {"eventTime": at.isoformat(), **content, **envelope}


def run_event(kind: str, at: datetime, run: Json, job: Json, **datasets: list[Json]) -> Json:
    return {"eventType": kind, **event("RunEvent", at, run=run, job=job, **datasets)}
