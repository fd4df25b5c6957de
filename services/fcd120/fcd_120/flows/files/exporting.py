"""An export writes a network as the three files that the import reads, or as RDF."""

import io
import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, get_args
from urllib.parse import quote

import polars as pl

from fcd.values.spreadsheets import write_for_spreadsheets
from fcd_120.flows.analysis.graph import FlowLink, Network
from fcd_120.flows.analysis.taxonomies import TaxonomyTree
from fcd_120.flows.editing.systems import ALIAS_SEPARATOR
from fcd_120.flows.files.rows import OPTIONAL, REQUIRED, Row, rows_of

FileName = Literal["taxonomies.csv", "systems.csv", "flows.csv", "network.ttl"]
FILE_NAMES: tuple[FileName, ...] = get_args(FileName)


_PREFIXES = """\
@prefix flow: <urn:fcd:flows:1:> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
@prefix skos: <http://www.w3.org/2004/02/skos/core#> .
"""
Facts = Iterable[tuple[str, str]]


def media_type_of(name: FileName) -> str:
    return "text/turtle" if name == "network.ttl" else "text/csv"


def exported(network: Network, organization: str, name: FileName) -> bytes:
    if name == "network.ttl":
        return "\n".join(_TurtleWriter(network, organization).statements()).encode()
    kind = name.removesuffix(".csv")
    columns = [*REQUIRED[kind], *OPTIONAL[kind], *(network.space.trees if kind == "flows" else ())]
    rows = {"taxonomies": _elements, "systems": _systems, "flows": _flows}[kind]
    return as_csv(columns, rows(network))


def as_csv(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> bytes:
    """Write CSV for spreadsheets. The header holds users' names, so it is guarded like a row."""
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


class _TurtleWriter:
    """The writer gives the network as RDF in Turtle. Its taxonomies are SKOS concept schemes."""

    def __init__(self, network: Network, organization: str) -> None:
        self._network, self._organization = network, organization

    def statements(self) -> Iterator[str]:
        yield _PREFIXES
        for tree in self._network.space.trees.values():
            yield from self._taxonomy(tree)
        for system in self._network.systems.values():
            kind = system.type.title().replace(" ", "")
            facts = [("a", f"flow:System, flow:{kind}"), ("rdfs:label", _text(system.name))]
            facts += [("rdfs:comment", _text(system.description))] if system.description else []
            facts += [("flow:alias", _text(alias)) for alias in system.aliases]
            yield _statement(self._iri("system", system.name), facts)
        for ends, link in self._network.links.items():
            yield _statement(self._iri("flow", *ends), self._flow(link))

    def _taxonomy(self, tree: TaxonomyTree) -> Iterator[str]:
        scheme = self._iri("taxonomy", tree.name)
        yield _statement(scheme, [("a", "skos:ConceptScheme"), ("rdfs:label", _text(tree.name))])
        attached = self._network.identifiers if tree is self._network.space.concepts else {}
        for name in tree.depths:
            facts = [("a", "skos:Concept"), ("skos:prefLabel", _text(name))]
            facts.append(("skos:inScheme", scheme))
            if parent := tree.parents[name]:
                facts.append(("skos:broader", self._iri("element", tree.name, parent)))
            else:
                facts.append(("skos:topConceptOf", scheme))
            facts += [("flow:identifier", _text(each)) for each in attached.get(name, ())]
            yield _statement(self._iri("element", tree.name, name), facts)

    def _flow(self, link: FlowLink) -> Facts:
        yield "a", "flow:Flow"
        yield "flow:producer", self._iri("system", link.producer)
        yield "flow:consumer", self._iri("system", link.consumer)
        for group in link.groups:
            facts = [f"flow:treatment flow:{group['treatment']}"]
            for tree in self._network.space.trees.values():
                # A taxonomy that is meant whole is spelt out, so that queries need no special case.
                names = group["elements"].get(tree.name, tree.children[None])
                facts += [f"flow:element {self._iri('element', tree.name, n)}" for n in names]
            yield "flow:group", "[\n    " + " ;\n    ".join(facts) + "\n  ]"

    def _iri(self, kind: str, *names: str) -> str:
        parts = [quote(part, safe="") for part in (self._organization, kind, *names)]
        return f"<urn:fcd:network:{':'.join(parts)}>"


def _statement(subject: str, facts: Facts) -> str:
    return f"{subject}\n" + " ;\n".join(f"  {verb} {value}" for verb, value in facts) + " .\n"


def _text(text: str) -> str:
    """Quote a text as JSON does, since each of its escapes is one of Turtle's too."""
    return json.dumps(text, ensure_ascii=False)
