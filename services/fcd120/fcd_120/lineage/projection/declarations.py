"""The edges that one event states by itself: in its facets, or as a job's design."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from pydantic_core import to_json

from fcd_120.lineage import facets
from fcd_120.lineage.events import Event, Part
from fcd_120.lineage.facets import Facet
from fcd_120.lineage.names import Named, Names, dataset_of, number_near, number_of, number_of_bytes
from fcd_120.lineage.projection.columns import column_links
from fcd_120.lineage.projection.shapes import Link, Links, Seen, Statements, through


def written_from_inputs(event: Event) -> list[Part]:
    """The outputs that are taken to come from all the inputs, since nothing says otherwise."""
    explicit = _explicit(event)
    return [
        part
        for part in event.outputs
        if part.named not in explicit and facets.lifecycle_of(part.facets) != "DROP"
    ]


def state_declared(names: Names, event: Event, statements: Statements) -> None:
    def state(question: tuple[str, ...], content: Any, links: Links) -> None:
        owner = job or question[-1]
        slot = number_near(owner, number_of(*question))
        shape = number_near(owner, number_of_bytes(to_json([question, content])))
        statements.add(Seen(slot, event.at, event.at, shape, shape), links)

    job = names.id(event.job.named) if event.job else None
    told = list(_told_in_facets(names, event, job))
    if job is None or event.run_id:
        for question, content, links in told:
            state(question, content, links)
    elif event.inputs or event.outputs or told:
        # A JobEvent is the job's whole design, and replaces the one before.
        sources = [names.id(part.named) for part in event.inputs]
        targets = [names.id(part.named) for part in written_from_inputs(event)]
        design = sources, targets, [each[:2] for each in told]
        parts = [each[2] for each in told]
        state(("design", job), design, partial(_design_links, job, sources, targets, parts))


def _design_links(
    job: str, sources: list[str], targets: list[str], parts: list[Links]
) -> Iterator[Link]:
    for target in targets:
        yield from through(job, sources or [None], target)
    if not targets:
        yield from through(job, sources, None)
    for links in parts:
        yield from links()


def _told_in_facets(
    names: Names, event: Event, job: str | None
) -> Iterator[tuple[tuple[str, ...], Any, Links]]:
    """Each with the question that it answers, and the content that its edges depend on."""
    explicit = _explicit(event)
    for named, entry in explicit.items():
        question = "explicit", job or "", names.id(named)
        yield question, entry, partial(_explicit_links, names, job, named, entry)
    for part in event.outputs:
        target = names.id(part.named)
        if (facet := part.facets.get("columnLineage")) and part.named not in explicit:
            links = partial(_column_lineage_links, names, job, part.named, facet)
            yield ("columns", job or "", target), facet, links
        renaming = part.facets.get("lifecycleStateChange")
        if renaming and (old := facets.named_in(facets.object_in(renaming, "previousIdentifier"))):
            source = names.id(old)
            yield ("renamed", job or "", target), source, partial(through, job, [source], target)


def _explicit(event: Event) -> dict[Named, Facet]:
    """What `lineage` facets say of each target. The job's come after the data sets' own."""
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


def _explicit_links(names: Names, job: str | None, target: Named, entry: Facet) -> list[Link]:
    fields = {
        name: facets.objects_in(told, "inputs") for name, told in facets.fields_of(entry).items()
    }
    for_all = facets.objects_in(entry, "inputs")
    given = [*for_all, *(each for inputs in fields.values() for each in inputs)]
    datasets = (facets.named_in(each) for each in given if each.get("type") != "JOB")
    sources: list[str | None] = [names.id(each) for each in datasets if each]
    as_columns = {"fields": {name: {"inputFields": each} for name, each in fields.items()}}
    return [
        *through(job, sources or ([None] if job else []), names.id(target)),
        *column_links(names, job, target, {**as_columns, "dataset": for_all}),
    ]


def _column_lineage_links(names: Names, job: str | None, target: Named, facet: Facet) -> list[Link]:
    links = column_links(names, job, target, facet)
    if job:
        return links
    # A DatasetEvent has no inputs but those of its columns.
    sources = [dataset_of(link.source) for link in links if link.source]
    return [*links, *through(None, sources, names.id(target))]
