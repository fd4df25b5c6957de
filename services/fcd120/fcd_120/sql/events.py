"""A view's lineage is written as a JobEvent, in which the view is both the job and its output."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from typing import Any

from fcd_120.exchanges.events.spec import PRODUCT, Json, event, facet, job_type
from fcd_120.sql.columns import ViewLineage
from fcd_120.sql.definitions import Columns
from fcd_120.sql.uses import DIRECT, ColumnUse


def event_of(view: ViewLineage, namespace: str, dialect: str, time: datetime) -> Json:
    definition = view.definition
    kind = "VIEW" if definition.is_view else "TABLE"
    fields = {
        name: {"inputFields": _fields(namespace, uses)} for name, uses in view.made_of.items()
    }
    output = _data_set(namespace, definition.name, view.columns)
    output["facets"] |= {
        "datasetType": facet("DatasetTypeDatasetFacet", datasetType=kind),
        "columnLineage": facet(
            "ColumnLineageDatasetFacet", fields=fields, dataset=_fields(namespace, view.deciding)
        ),
    }
    job_facets = {
        "sql": facet("SQLJobFacet", query=definition.sql, dialect=dialect),
        "jobType": job_type("SQL", kind),
    }
    job = {"namespace": namespace, "name": definition.name, "facets": job_facets}
    inputs = [_data_set(namespace, name, columns) for name, columns in view.inputs.items()]
    return event("JobEvent", time, job=job, inputs=inputs, outputs=[output])


def events_of_drop(name: str, namespace: str, time: datetime, *, is_table_now: bool) -> list[Json]:
    """Leave the job with no design. A table that has taken the view's name is not dropped."""

    def changed(change: str) -> Json:
        stated = facet("LifecycleStateChangeDatasetFacet", lifecycleStateChange=change)
        return {"namespace": namespace, "name": name, "facets": {"lifecycleStateChange": stated}}

    job = {"namespace": namespace, "name": name}
    events = [event("JobEvent", time, job=job, inputs=[], outputs=[changed("DROP")])]
    if is_table_now:
        then = time + timedelta(milliseconds=1)
        events.append(event("DatasetEvent", then, dataset=changed("CREATE")))
    return events


def is_of_view(kind: Mapping[str, Any]) -> bool:
    """Tell whether `event_of` made this `jobType` facet, of a view."""
    is_own = str(kind.get("_producer")).startswith(PRODUCT)
    return is_own and kind.get("jobType") == "VIEW"


def _data_set(namespace: str, name: str, columns: Columns) -> Json:
    fields = [{"name": each} | ({"type": kind} if kind else {}) for each, kind in columns.items()]
    facets = {"schema": facet("SchemaDatasetFacet", fields=fields)} if fields else {}
    return {"namespace": namespace, "name": name, "facets": facets}


def _fields(namespace: str, uses: Iterable[ColumnUse]) -> list[Json]:
    by_column = defaultdict(list)
    for use in uses:
        kind = "DIRECT" if use.subtype in DIRECT else "INDIRECT"
        stated = {"type": kind, "subtype": use.subtype, "description": use.expression}
        by_column[use.table, use.column].append(stated)
    return [
        {"namespace": namespace, "name": table, "field": column, "transformations": stated}
        for (table, column), stated in by_column.items()
    ]
