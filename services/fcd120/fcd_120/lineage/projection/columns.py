"""The edges between columns that a `columnLineage` facet states."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from fcd_120.lineage import facets
from fcd_120.lineage.events import is_name
from fcd_120.lineage.facets import Facet
from fcd_120.lineage.names import Named, Names
from fcd_120.lineage.projection.shapes import Link


class _Use(NamedTuple):
    is_direct: bool
    subtype: str | None
    description: str | None
    is_masking: bool


def column_links(names: Names, job: str | None, dataset: Named, facet: Facet) -> list[Link]:
    for_all = list(_sources(names, facet, "dataset", _Use(False, None, None, False)))
    links = []
    for name, told in facets.fields_of(facet).items():
        uses = defaultdict(list)
        for source, use in [*_sources(names, told, "inputFields", _use_of_field(told)), *for_all]:
            uses[source].append(use)
        target = names.column(dataset, name)
        links += [_link(source, job, target, own) for source, own in uses.items()]
    return links


def _sources(names: Names, holder: Facet, key: str, default: _Use) -> Iterator[tuple[str, _Use]]:
    for given in facets.objects_in(holder, key):
        dataset = facets.named_in(given)
        if dataset and is_name(given.get("field")):
            source = names.column(dataset, given["field"])
            uses = [_use(each, default) for each in facets.objects_in(given, "transformations")]
            yield from ((source, use) for use in uses or [default])


def _use_of_field(told: Facet) -> _Use:
    """Before the facet had `transformations`, it described each field as a whole."""
    kind = (facets.text_in(told, "transformationType") or "").upper() or None
    return _Use(True, kind, facets.text_in(told, "transformationDescription"), kind == "MASKED")


def _use(transformation: Facet, default: _Use) -> _Use:
    is_direct = (facets.text_in(transformation, "type") or "").upper() != "INDIRECT"
    subtype = facets.text_in(transformation, "subtype")
    description = facets.text_in(transformation, "description")
    return _Use(
        is_direct,
        subtype and subtype.upper(),
        description or (default.description if is_direct else None),
        transformation.get("masking") is True,
    )


def _link(source: str, job: str | None, target: str, uses: list[_Use]) -> Link:
    direct = [use for use in uses if use.is_direct]
    is_copy = all(use.subtype == "IDENTITY" and not use.is_masking for use in direct)
    kind = "indirect" if not direct else "identity" if is_copy else "direct"
    descriptions = dict.fromkeys(use.description for use in direct or uses if use.description)
    words = [use.subtype for use in uses if use.subtype]
    words += ["MASKED" for use in uses if use.is_masking]
    expression, transformations = "; ".join(descriptions), ",".join(dict.fromkeys(words))
    return Link(kind, source, job, target, expression or None, transformations or None)
