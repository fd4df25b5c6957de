"""A report gives a trace or a validation as lines of text, or as CSV."""

from collections.abc import Iterable, Iterator
from typing import Literal

from fcd.errors import count_of
from fcd_120.flows.analysis.graph import Network
from fcd_120.flows.analysis.tracing import FlowReach
from fcd_120.flows.analysis.validation import Validation
from fcd_120.flows.files.exporting import as_csv
from fcd_120.flows.model import Flow, Selection, in_words, listed

Format = Literal["text", "csv", "json"]


def text_of(lines: Iterable[str]) -> str:
    return "".join(f"{line}\n" for line in lines)


def flow_lines(flows: Iterable[Flow]) -> Iterator[str]:
    for flow in flows:
        yield f"{flow.producer} > {flow.consumer}"
        yield from (f"  {group.treatment} {in_words(group.elements)}" for group in flow.groups)


def trace_lines(network: Network, reach: FlowReach) -> Iterator[str]:
    side = "upstream" if reach.direction == "up" else "downstream"
    yield f"{count_of(len(reach.systems), 'system')} {side} of {reach.start}"
    for name in reach.systems:
        yield f"  {name} ({network.systems[name].type})"
    if reach.origins:
        yield f"Created in {listed(reach.origins)}"
    for link in reach.pieces:
        yield ""
        yield f"{link.producer} > {link.consumer} ({', '.join(link.treatments)})"
        for selection in network.space.selections(reach.traced_on(link)):
            yield f"  {in_words(selection)}"


def trace_csv(network: Network, reach: FlowReach) -> bytes:
    rows = [
        [link.producer, link.consumer, *_cells(network, selection)]
        for link in reach.pieces
        for selection in network.space.selections(reach.traced_on(link))
    ]
    return as_csv(["producer", "consumer", *network.space.trees], rows)


def verdict(validation: Validation) -> str:
    checked = count_of(validation.checked, "system")
    return f"{checked} checked, {len(validation.failed):,} failed"


def validation_lines(validation: Validation) -> Iterator[str]:
    yield verdict(validation)
    for failure in validation.failed:
        yield ""
        consumers = listed(failure.consumers, " or ")
        yield f"{failure.system} sends to {consumers} what it neither creates nor receives:"
        yield from (f"  {in_words(selection)}" for selection in failure.missing)
    for redundancy in validation.redundant:
        yield ""
        yield f"Created more than once, in {listed(redundancy.systems)}:"
        yield from (f"  {in_words(selection)}" for selection in redundancy.created)


def validation_csv(network: Network, validation: Validation) -> bytes:
    rows = [
        ["missing", failure.system, *_cells(network, selection)]
        for failure in validation.failed
        for selection in failure.missing
    ]
    rows += [
        ["redundant", system, *_cells(network, selection)]
        for redundancy in validation.redundant
        for selection in redundancy.created
        for system in redundancy.systems
    ]
    return as_csv(["finding", "system", *network.space.trees], rows)


def _cells(network: Network, selection: Selection) -> list[str]:
    return [listed(selection.get(name, ()), " | ", "|") for name in network.space.trees]
