"""OData's annotations among a record's members are no data, and are removed."""

import re
from typing import Any

from fcd.tables.table import DELETE

MARKS = ('"__metadata"', '"__deferred"', '"@removed"', "odata.")
"""A text without these holds no annotation."""

_ANNOTATION = re.compile(r"__(?:metadata|deferred|count|next)$|odata\.|.*@odata\.|@removed$")
_REMOVED = ("@removed", "@odata.removed")


def is_annotation(name: str) -> bool:
    return _ANNOTATION.match(name) is not None


def data_of(entity: dict[str, Any]) -> dict[str, Any]:
    """Give an entity's data. One that a delta has removed becomes a deletion."""
    data: dict[str, Any] = _without_annotations(entity)
    return data if entity.keys().isdisjoint(_REMOVED) else {**data, DELETE: "true"}


def _without_annotations(value: Any) -> Any:
    if isinstance(value, dict):
        return {k: _without_annotations(v) for k, v in value.items() if not is_annotation(k)}
    return list(map(_without_annotations, value)) if isinstance(value, list) else value
