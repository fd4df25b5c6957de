"""These models are systems, taxonomies and flows as callers give and get them."""

from collections.abc import Collection, Iterable
from typing import Any, Literal, get_args

from pydantic import BaseModel, ConfigDict, Field

from fcd.errors import FcdError, NotFoundError, suggest
from fcd.names import checked_title
from fcd.values.text import clean_text, name_key
from fcd_120.flows.tables import LONGEST_NAME
from fcd_120.lineage.listing import page_by_key
from fcd_runtime.storage.pages import Page, Paging

SystemType = Literal["database", "external source", "application", "model", "report", "process"]
Treatment = Literal["create", "read", "modify", "augment"]
Direction = Literal["up", "down"]
Mode = Literal["any", "exact"]

SYSTEM_TYPES: tuple[SystemType, ...] = get_args(SystemType)
TREATMENTS: tuple[Treatment, ...] = get_args(Treatment)

CONCEPT = "concept"
"""The dictionary's concepts attach to the taxonomy of this name, in any case of letters."""
FLOW_COLUMNS = ("producer", "consumer", "treatment")

Selection = dict[str, list[str]]
"""A selection lists elements by taxonomy, and stands for every combination of one from each. A
parent stands for all its leaves, and a taxonomy that is left out for all of its elements."""


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid")


class SystemSettings(_Strict):
    """These settings make or change a system. What is left out stays as it is."""

    name: str | None = Field(default=None, description="A new name. Its flows follow.")
    type: SystemType | None = None
    description: str | None = Field(default=None, max_length=10_000)
    aliases: list[str] | None = Field(
        default=None, description="The applications and OpenLineage namespaces that it stands for."
    )


class System(BaseModel):
    name: str
    type: SystemType
    description: str
    aliases: list[str]


class TaxonomySettings(_Strict):
    name: str | None = Field(default=None, description="A new name. Flows follow.")


class Taxonomy(BaseModel):
    name: str


class ElementSettings(_Strict):
    """These settings make or change an element. What is left out stays as it is."""

    name: str | None = Field(default=None, description="A new name. Flows follow.")
    parent: str | None = Field(default=None, description="Null puts it at the top.")
    identifiers: list[str] | None = Field(
        default=None, description="The dictionary's concepts that belong to it."
    )


class Element(BaseModel):
    taxonomy: str
    name: str
    parent: str | None
    identifiers: list[str]


class Group(_Strict):
    """A boundary group has some combinations, and says what the consumer does with them."""

    treatment: Treatment = "read"
    elements: Selection = Field(
        default_factory=dict, description="By taxonomy. One that is left out is meant whole."
    )


class Flow(_Strict):
    producer: str
    consumer: str
    groups: list[Group] = Field(min_length=1)


def checked_label(name: str, what: str) -> str:
    """Check a system's or an element's name, which may hold a slash, as `S/4HANA` does."""
    name = clean_text(name)
    if not (name.replace("\xa0", " ").isprintable() and name.strip(".")):
        rule = "a name is one line, and neither empty nor all dots"
        raise FcdError(f"'{name}' cannot name {what}: {rule}")
    if len(name) > LONGEST_NAME:
        raise FcdError(f"'{name[:40]}…' cannot name {what}: it has over {LONGEST_NAME} characters")
    return name


def checked_taxonomy_name(name: str) -> str:
    """Check that the name can head a column of `flows.csv`, and stand before a filter's `=`."""
    name = checked_title(clean_text(name), "a taxonomy")
    if "=" in name or name_key(name) in FLOW_COLUMNS or name_key(name).startswith("dq_"):
        rule = f"has no '=', does not start with 'dq_', and is none of {', '.join(FLOW_COLUMNS)}"
        raise FcdError(f"'{name}' cannot name a taxonomy: such a name {rule}")
    return name


def unknown(kind: str, name: str, known: Collection[str]) -> NotFoundError:
    return NotFoundError(f"there is no {kind} '{name}'{suggest(name, known)}")


def by_ends(flows: Iterable[Any], paging: Paging) -> Page[Any]:
    """Return a page of things that have a producer and a consumer, in the order of those."""
    keyed = {f"{flow.producer}\n{flow.consumer}": flow for flow in flows}
    return page_by_key(paging, keyed)


def listed(names: Iterable[str], joint: str = ", ", marks: str = ",;") -> str:
    """Join names. One with a mark in it is quoted as in CSV, or it would read as several."""
    parts = []
    for name in names:
        is_plain = not name.startswith('"') and not any(mark in name for mark in marks)
        parts.append(name if is_plain else '"' + name.replace('"', '""') + '"')
    return joint.join(parts)


def in_words(selection: Selection) -> str:
    parts = [f"{taxonomy}: {listed(names)}" for taxonomy, names in selection.items()]
    return "; ".join(parts) or "everything"
