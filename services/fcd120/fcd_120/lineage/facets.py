"""The facets that FCD understands are read here. A part in an unexpected form is passed over."""

from collections.abc import Iterator
from typing import Any

from fcd_120.lineage.events import Facets, is_name, usual_run_id
from fcd_120.lineage.names import NodeKind, NodeName
from fcd_120.lineage.tables import LONGEST_RUN_ID
from fcd_dictionary.terms.tables import LONGEST_IDENTIFIER

CONCEPTS = "fcd_concepts"

Facet = dict[str, Any]


def objects_in(holder: Facet, key: str) -> list[Facet]:
    listed = holder.get(key)
    return [each for each in listed if isinstance(each, dict)] if isinstance(listed, list) else []


def object_in(holder: Facet, key: str) -> Facet:
    found = holder.get(key)
    return found if isinstance(found, dict) else {}


def text_in(holder: Facet, key: str) -> str | None:
    found = holder.get(key)
    return found if isinstance(found, str) and found else None


def count_in(holder: Facet, key: str) -> int | None:
    found = holder.get(key)
    if isinstance(found, str) and found.isdecimal() and len(found) < 19:
        return int(found)
    is_number = isinstance(found, int | float) and not isinstance(found, bool)
    return int(holder[key]) if is_number and 0 <= holder[key] < 2**63 else None


def named_in(holder: Facet, kind: NodeKind = "dataset") -> NodeName | None:
    namespace, name = holder.get("namespace"), holder.get("name")
    if (namespace == "" or is_name(namespace)) and is_name(name):
        return NodeName(kind, holder["namespace"], holder["name"])
    return None


def is_deleted(facet: Facet) -> bool:
    return facet.get("_deleted") is True


def fields_of(facet: Facet) -> dict[str, Facet]:
    """Return the entries of a facet that describes each column under its name."""
    fields = {} if is_deleted(facet) else object_in(facet, "fields")
    return {
        name: stated
        for name, stated in fields.items()
        if is_name(name) and isinstance(stated, dict)
    }


def schema_fields(schema: Facet, prefix: str = "") -> Iterator[tuple[str, Facet]]:
    """Yield a schema's fields. Nested ones follow their parent, as `address.city`."""
    for each in objects_in(schema, "fields"):
        if text_in(each, "name") and is_name(name := prefix + each["name"]):
            yield name, each
            yield from schema_fields(each, f"{name}.")


def concepts_of(facet: Facet) -> dict[str, str]:
    stated = {name: each.get("concept") for name, each in fields_of(facet).items()}
    return {name: each for name, each in stated.items() if is_name(each, LONGEST_IDENTIFIER)}


def lifecycle_of(facets: Facets) -> str | None:
    change = text_in(facets.get("lifecycleStateChange", {}), "lifecycleStateChange")
    return change and change.upper()


def parent_run_id(run_facets: Facets) -> str | None:
    """Read the facet `parent`, which early Airflow and Spark integrations call `parentRun`."""
    facet = run_facets.get("parent") or run_facets.get("parentRun") or {}
    run_id = object_in(facet, "run").get("runId")
    return usual_run_id(run_id) if is_name(run_id, LONGEST_RUN_ID) else None


def rows_of(facets: Facets) -> int | None:
    """Return how many rows a run wrote to an output."""
    rows = count_in(facets.get("outputStatistics", {}), "rowCount")
    return count_in(facets.get("dataQualityMetrics", {}), "rowCount") if rows is None else rows


def is_warning(severity: object) -> bool:
    """Tell whether a severity is `warn` or `warning`, in any case: producers write both."""
    return str(severity).lower().startswith("warn")
