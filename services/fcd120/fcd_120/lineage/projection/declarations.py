"""Declarations are the edges that one event states by itself: in facets, or as a job's design."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

from pydantic_core import to_json

from fcd_120.lineage import facets
from fcd_120.lineage.events import Event, EventNode, is_name
from fcd_120.lineage.facets import Facet
from fcd_120.lineage.names import (
    NodeIds,
    NodeName,
    dataset_of,
    number_near,
    number_of,
    number_of_bytes,
)
from fcd_120.lineage.projection.edge_sets import EdgeSetWriter, MakeEdges, Sighting, through
from fcd_120.lineage.tables import StoredEdge


class _Transformation(NamedTuple):
    is_direct: bool
    subtype: str | None = None
    description: str | None = None
    is_masking: bool = False


def written_from_inputs(event: Event) -> list[EventNode]:
    """Return the outputs that are taken to come from all inputs, since nothing says otherwise."""
    explicit = _explicit(event)
    return [
        part
        for part in event.outputs
        if part.named not in explicit and facets.lifecycle_of(part.facets) != "DROP"
    ]


def add_declared(ids: NodeIds, event: Event, writer: EdgeSetWriter) -> None:
    def state(question: tuple[str, ...], content: Any, edges: MakeEdges) -> None:
        owner = job or question[-1]
        slot = number_near(owner, number_of(*question))
        shape = number_near(owner, number_of_bytes(to_json([question, content])))
        writer.add(Sighting(slot, event.at, event.at, shape, shape), edges)

    job = ids.of(event.job.named) if event.job else None
    stated = list(_stated_in_facets(ids, event, job))
    if job is None or event.run_id:
        for question, content, edges in stated:
            state(question, content, edges)
    elif event.inputs or event.outputs or stated:
        # A JobEvent is the job's whole design, and replaces the one before.
        sources = [ids.of(part.named) for part in event.inputs]
        targets = [ids.of(part.named) for part in written_from_inputs(event)]
        design = sources, targets, [each[:2] for each in stated]
        parts = [each[2] for each in stated]
        state(("design", job), design, partial(_design_edges, job, sources, targets, parts))


def _design_edges(
    job: str, sources: list[str], targets: list[str], parts: list[MakeEdges]
) -> Iterator[StoredEdge]:
    for target in targets:
        yield from through(job, sources or [None], target)
    if not targets:
        yield from through(job, sources, None)
    for edges in parts:
        yield from edges()


def _stated_in_facets(
    ids: NodeIds, event: Event, job: str | None
) -> Iterator[tuple[tuple[str, ...], Any, MakeEdges]]:
    """Yield each facet's slot, the content that its edges depend on, and what makes them."""
    explicit = _explicit(event)
    for named, entry in explicit.items():
        question = "explicit", job or "", ids.of(named)
        yield question, entry, partial(_explicit_edges, ids, job, named, entry)
    for part in event.outputs:
        target = ids.of(part.named)
        if (facet := part.facets.get("columnLineage")) and part.named not in explicit:
            edges = partial(_column_lineage_edges, ids, job, part.named, facet)
            yield ("columns", job or "", target), facet, edges
        renaming = part.facets.get("lifecycleStateChange")
        if renaming and (old := facets.named_in(facets.object_in(renaming, "previousIdentifier"))):
            source = ids.of(old)
            yield ("renamed", job or "", target), source, partial(through, job, [source], target)


def _explicit(event: Event) -> dict[NodeName, Facet]:
    """Return what `lineage` facets say of each target. The job's replace the data sets' own."""
    entries = {
        part.named: part.facets["lineage"]
        for part in event.outputs
        if part.facets.get("lineage", {}).keys() & {"inputs", "fields"}
    }
    if event.job and (facet := event.job.facets.get("lineage")):
        for entry in facets.objects_in(facet, "entries"):
            if entry.get("type") == "DATASET" and (named := facets.named_in(entry)):
                entries[named] = entry
    return entries


def _explicit_edges(
    ids: NodeIds, job: str | None, target: NodeName, entry: Facet
) -> list[StoredEdge]:
    fields = {
        name: facets.objects_in(stated, "inputs")
        for name, stated in facets.fields_of(entry).items()
    }
    for_all = facets.objects_in(entry, "inputs")
    given = [*for_all, *(each for inputs in fields.values() for each in inputs)]
    datasets = (facets.named_in(each) for each in given if each.get("type") != "JOB")
    sources: list[str | None] = [ids.of(each) for each in datasets if each]
    as_columns = {"fields": {name: {"inputFields": each} for name, each in fields.items()}}
    return [
        *through(job, sources or ([None] if job else []), ids.of(target)),
        *_column_edges(ids, job, target, {**as_columns, "dataset": for_all}),
    ]


def _column_lineage_edges(
    ids: NodeIds, job: str | None, target: NodeName, facet: Facet
) -> list[StoredEdge]:
    edges = _column_edges(ids, job, target, facet)
    # A DatasetEvent has no inputs but those of its columns.
    sources = [] if job else [dataset_of(edge.source) for edge in edges if edge.source]
    return [*edges, *through(None, sources, ids.of(target))]


def _column_edges(
    ids: NodeIds, job: str | None, dataset: NodeName, facet: Facet
) -> list[StoredEdge]:
    for_all = list(_sources(ids, facet, "dataset", _Transformation(is_direct=False)))
    edges = []
    for name, stated in facets.fields_of(facet).items():
        uses = defaultdict(list)
        for source, use in [*_sources(ids, stated, "inputFields", _whole_field(stated)), *for_all]:
            uses[source].append(use)
        target = ids.of_column(dataset, name)
        edges += [_column_edge(source, job, target, own) for source, own in uses.items()]
    return edges


def _sources(
    ids: NodeIds, holder: Facet, key: str, default: _Transformation
) -> Iterator[tuple[str, _Transformation]]:
    for given in facets.objects_in(holder, key):
        dataset = facets.named_in(given)
        if dataset and is_name(given.get("field")):
            source = ids.of_column(dataset, given["field"])
            uses = [
                _transformation(each, default)
                for each in facets.objects_in(given, "transformations")
            ]
            yield from ((source, use) for use in uses or [default])


def _whole_field(stated: Facet) -> _Transformation:
    """Read the facet's older form, which describes a field as a whole."""
    kind = (facets.text_in(stated, "transformationType") or "").upper() or None
    return _Transformation(
        True, kind, facets.text_in(stated, "transformationDescription"), kind == "MASKED"
    )


def _transformation(transformation: Facet, default: _Transformation) -> _Transformation:
    is_direct = (facets.text_in(transformation, "type") or "").upper() != "INDIRECT"
    subtype = facets.text_in(transformation, "subtype")
    description = facets.text_in(transformation, "description")
    return _Transformation(
        is_direct,
        subtype and subtype.upper(),
        description or (default.description if is_direct else None),
        transformation.get("masking") is True,
    )


def _column_edge(
    source: str, job: str | None, target: str, uses: list[_Transformation]
) -> StoredEdge:
    direct = [use for use in uses if use.is_direct]
    is_copy = all(use.subtype == "IDENTITY" and not use.is_masking for use in direct)
    kind = "indirect" if not direct else "identity" if is_copy else "direct"
    descriptions = dict.fromkeys(use.description for use in direct or uses if use.description)
    words = [use.subtype for use in uses if use.subtype]
    words += ["MASKED" for use in uses if use.is_masking]
    expression, transformations = "; ".join(descriptions), ",".join(dict.fromkeys(words))
    return StoredEdge(kind, source, job, target, expression or None, transformations or None)
