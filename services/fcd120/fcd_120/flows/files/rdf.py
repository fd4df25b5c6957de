"""The network as RDF in Turtle. Its taxonomies are SKOS concept schemes."""

import json
from collections.abc import Iterable, Iterator
from urllib.parse import quote

from fcd_120.flows.analysis.graph import Link, Network
from fcd_120.flows.analysis.taxonomies import Tree

_PREFIXES = """\
@prefix flow: <urn:fcd:flows:1:> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
@prefix skos: <http://www.w3.org/2004/02/skos/core#> .
"""

Facts = Iterable[tuple[str, str]]


def turtle(network: Network, organization: str) -> str:
    return "\n".join([_PREFIXES, *_Writer(network, organization).statements()])


class _Writer:
    def __init__(self, network: Network, organization: str) -> None:
        self._network, self._organization = network, organization

    def statements(self) -> Iterator[str]:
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

    def _taxonomy(self, tree: Tree) -> Iterator[str]:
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

    def _flow(self, link: Link) -> Facts:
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
    """Every escape that JSON writes is one of Turtle's."""
    return json.dumps(text, ensure_ascii=False)
