"""The message's flat parts as XML attributes, one per field, in both directions."""

from collections.abc import Mapping
from dataclasses import fields
from datetime import UTC, datetime
from functools import cache
from typing import Any, TypeVar

Part = TypeVar("Part")

# The paper's names, where they differ from the model's.
_NAMES = {
    "organization": "organization-ref",
    "application": "person-ref",
    "destination": "person-destination",
}
HEAD_FIELDS = ("id", "correlation_id", "origin", "destination", "feed", "rule_set", "records_at")


def to_attributes(part: Any) -> dict[str, str]:
    return {
        _attribute(name): value.isoformat() if isinstance(value, datetime) else str(value)
        for name, value in vars(part).items()
        if value is not None
    }


def from_attributes(kind: type[Part], attributes: Mapping[str, str]) -> Part:
    """The attributes must have passed the schema."""
    values: dict[str, object] = {}
    for field in fields(kind):  # type: ignore[arg-type]
        if (text := attributes.get(_attribute(field.name))) is None:
            continue
        if field.type is datetime:
            values[field.name] = moment(text)
        else:
            values[field.name] = int(text) if field.type in (int, int | None) else text
    return kind(**values)


def moment(text: str) -> datetime:
    """A time without a zone is UTC."""
    parsed = datetime.fromisoformat(text.strip())
    return parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC)


@cache
def _attribute(field: str) -> str:
    return _NAMES.get(field) or field.replace("_", "-")
