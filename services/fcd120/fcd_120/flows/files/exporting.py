"""The three files, as the import reads them, and the RDF."""

import io
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, get_args

import polars as pl

from fcd.values.spreadsheets import write_for_spreadsheets
from fcd_120.flows.analysis.graph import Network
from fcd_120.flows.editing.systems import ALIAS_SEPARATOR
from fcd_120.flows.files.groups import Row, rows_of
from fcd_120.flows.files.rdf import turtle
from fcd_120.flows.files.rows import OPTIONAL, REQUIRED

FileName = Literal["taxonomies.csv", "systems.csv", "flows.csv", "network.ttl"]
FILE_NAMES: tuple[FileName, ...] = get_args(FileName)


def media_type_of(name: FileName) -> str:
    return "text/turtle" if name == "network.ttl" else "text/csv"


def exported(network: Network, organization: str, name: FileName) -> bytes:
    if name == "network.ttl":
        return turtle(network, organization).encode()
    kind = name.removesuffix(".csv")
    columns = [*REQUIRED[kind], *OPTIONAL[kind], *(network.space.trees if kind == "flows" else ())]
    rows = {"taxonomies": _elements, "systems": _systems, "flows": _flows}[kind]
    return as_csv(columns, rows(network))


def as_csv(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> bytes:
    """The header is written as a row, since it holds users' names and needs the same guard."""
    cells = [[cell or None for cell in row] for row in (columns, *rows)]
    schema = {f"c{position}": pl.String for position in range(len(columns))}
    file = io.BytesIO()
    file.write("\ufeff".encode())
    write_for_spreadsheets(pl.DataFrame(cells, schema, orient="row"), file, is_first=False)
    return file.getvalue()


def _elements(network: Network) -> Iterator[Row]:
    for tree in network.space.trees.values():
        if not tree.depths:
            yield (tree.name, "", "", "")
        attached = network.identifiers if tree is network.space.concepts else {}
        for element in tree.depths:
            for identifier in attached.get(element, [""]):
                yield (tree.name, element, tree.parents[element] or "", identifier)


def _systems(network: Network) -> Iterator[Row]:
    for each in network.systems.values():
        yield (each.name, each.type, each.description, f" {ALIAS_SEPARATOR} ".join(each.aliases))


def _flows(network: Network) -> Iterator[Row]:
    for ends, link in network.links.items():
        for row in dict.fromkeys(rows_of(link.groups, list(network.space.trees))):
            yield (*ends, *row)
