"""A view's lineage as an OpenLineage JobEvent, in which the view is both the job and its output."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from typing import Any

from fcd import __version__
from fcd_120.sql_views.columns import ViewLineage
from fcd_120.sql_views.definitions import Columns
from fcd_120.sql_views.uses import DIRECT, Use

Json = dict[str, Any]

_PRODUCER = f"pkg:pypi/fcd-firewall@{__version__}"
_SPEC = "https://openlineage.io/spec"
_VERSIONS = {
    "ColumnLineageDatasetFacet": "1-2-0",
    "DatasetTypeDatasetFacet": "1-0-1",
    "JobTypeJobFacet": "2-0-4",
    "SQLJobFacet": "1-1-0",
    "SchemaDatasetFacet": "1-2-0",
}


def event_of(view: ViewLineage, namespace: str, dialect: str, time: datetime) -> Json:
    definition = view.definition
    kind = "VIEW" if definition.is_view else "TABLE"
    fields = {
        name: {"inputFields": _fields(namespace, uses)} for name, uses in view.made_of.items()
    }
    output = _data_set(namespace, definition.name, view.columns)
    output["facets"] |= {
        "datasetType": _facet("DatasetTypeDatasetFacet", datasetType=kind),
        "columnLineage": _facet(
            "ColumnLineageDatasetFacet", fields=fields, dataset=_fields(namespace, view.deciding)
        ),
    }
    job_facets = {
        "sql": _facet("SQLJobFacet", query=definition.sql, dialect=dialect),
        "jobType": _facet(
            "JobTypeJobFacet", processingType="BATCH", integration="SQL", jobType=kind
        ),
    }
    return {
        "eventTime": time.isoformat(),
        "producer": _PRODUCER,
        "schemaURL": f"{_SPEC}/2-0-2/OpenLineage.json#/$defs/JobEvent",
        "job": {"namespace": namespace, "name": definition.name, "facets": job_facets},
        "inputs": [_data_set(namespace, name, columns) for name, columns in view.inputs.items()],
        "outputs": [output],
    }


def _facet(schema: str, **content: Any) -> Json:
    url = f"{_SPEC}/facets/{_VERSIONS[schema]}/{schema}.json#/$defs/{schema}"
    return {"_producer": _PRODUCER, "_schemaURL": url, **content}


def _data_set(namespace: str, name: str, columns: Columns) -> Json:
    fields = [{"name": each} | ({"type": kind} if kind else {}) for each, kind in columns.items()]
    facets = {"schema": _facet("SchemaDatasetFacet", fields=fields)} if fields else {}
    return {"namespace": namespace, "name": name, "facets": facets}


def _fields(namespace: str, uses: Iterable[Use]) -> list[Json]:
    by_column = defaultdict(list)
    for use in uses:
        kind = "DIRECT" if use.subtype in DIRECT else "INDIRECT"
        told = {"type": kind, "subtype": use.subtype, "description": use.expression}
        by_column[use.table, use.column].append(told)
    return [
        {"namespace": namespace, "name": table, "field": column, "transformations": told}
        for (table, column), told in by_column.items()
    ]
